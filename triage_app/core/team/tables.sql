-- The tables that a team adds to a store's. It runs on a new database and on every upgrade, so
-- each statement is idempotent. Add a column with ALTER TABLE ... ADD COLUMN IF NOT EXISTS.

CREATE TABLE IF NOT EXISTS team (id uuid NOT NULL DEFAULT gen_random_uuid(), format integer NOT NULL);
CREATE TABLE IF NOT EXISTS members (login text PRIMARY KEY, admin boolean NOT NULL);
-- The chunks of the published blobs. `file` is the blob's SHA-256.
CREATE TABLE IF NOT EXISTS pieces (
    file text, number integer, data bytea NOT NULL, PRIMARY KEY (file, number)
);
ALTER TABLE pieces ALTER data SET STORAGE EXTERNAL;
CREATE TABLE IF NOT EXISTS publications (
    id text PRIMARY KEY REFERENCES batches,
    name text NOT NULL,
    size integer NOT NULL,
    share double precision NOT NULL,
    batch_file text NOT NULL,
    chances_file text NOT NULL,
    model_file text NOT NULL
);
-- `deciders` have an active decision on the version. `desk` is the client that leases the row.
CREATE TABLE IF NOT EXISTS queue (
    batch text,
    position integer,
    rank integer NOT NULL,
    application text NOT NULL,
    version text NOT NULL,
    deciders text[] NOT NULL DEFAULT '{}',
    open boolean NOT NULL DEFAULT true,
    desk text,
    renewed timestamptz,
    PRIMARY KEY (batch, position)
);
-- During a fast-track audit it overrides `rank`. See `fast_track/queue_ranks.py`.
ALTER TABLE queue ADD COLUMN IF NOT EXISTS audit_rank integer;
DROP INDEX IF EXISTS queue_batch_rank_idx;
CREATE INDEX IF NOT EXISTS queue_order_idx ON queue (batch, coalesce(audit_rank, rank)) WHERE open;
CREATE INDEX IF NOT EXISTS queue_audit_idx ON queue (batch, audit_rank) WHERE audit_rank IS NOT NULL;
CREATE INDEX IF NOT EXISTS queue_desk_idx ON queue (desk) WHERE desk IS NOT NULL;
CREATE INDEX IF NOT EXISTS queue_version_idx ON queue (version);
-- The versions under double review, until an admin overrules. `pair` is the first two reviewers.
CREATE TABLE IF NOT EXISTS doubles (version text PRIMARY KEY, pair text[]);

-- The latest published version of each application. Unlike `queue`, it survives a withdrawal.
CREATE TABLE IF NOT EXISTS current_versions (application text PRIMARY KEY, version text NOT NULL);
CREATE INDEX IF NOT EXISTS current_versions_version_idx ON current_versions (version);
INSERT INTO current_versions SELECT application, version FROM queue ON CONFLICT DO NOTHING;
-- One row, which no member can read. It salts the hash that selects versions for `doubles`.
CREATE TABLE IF NOT EXISTS double_review_salt (salt uuid NOT NULL);
INSERT INTO double_review_salt
SELECT gen_random_uuid() WHERE NOT EXISTS (SELECT FROM double_review_salt);
-- The fast-track audits, which only admins can read. It has the columns of `policies`.
CREATE TABLE IF NOT EXISTS audits (name text PRIMARY KEY, value json NOT NULL);
-- See `server.Erasure`.
CREATE TABLE IF NOT EXISTS erasures (
    id text PRIMARY KEY, applications text[] NOT NULL, teacher_digest text,
    label_digests text[] NOT NULL
);
