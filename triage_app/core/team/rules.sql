-- The constraints, functions, views, triggers and privileges of a team's database. This script runs
-- as the tables' owner, in the schema `triage`, on a new database and after `drop_rules.sql` on
-- every upgrade. Tables belong in `tables.sql`.
--
-- Privileges are granted to PUBLIC and restricted by `members`, so they apply only to this database
-- and need no group roles. Triggers validate inserts, including the owner's.
--
-- Clients call `take_turn` (the write lock) and `hold` (leases) by name. Keep those names: a client
-- of an earlier release may still be connected during an upgrade.

ALTER TABLE decisions
    ADD CHECK (verdict IN ('approved', 'sent back', 'unsure')),
    ADD CHECK (json_typeof(reasons) = 'array'),
    ADD CHECK (NOT reasons::jsonb @? 'strict $[*] ? (@.type() != "string")'),
    ADD CHECK (decided_at BETWEEN 0 AND 1e10);
ALTER TABLE steps
    ADD CHECK (action IN ('decide', 'bulk', 'change', 'note', 'clear', 'undo', 'redo', 'resolve')),
    ADD CHECK ((target IS NOT NULL) = (action IN ('undo', 'redo')));
ALTER TABLE entries ADD CHECK (coalesce(decision, previous) IS NOT NULL);

-- The same as `contents.is_valid_content`.
CREATE FUNCTION is_valid_content(content jsonb) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    text_keys text[] := '{id, title, students, project, summary, cart,
        teacher, prefix, state, grade, subjects, subcategories}';
    number_keys text[] := '{previous_projects, cart_lines, cart_quantity, mean_price, total_cost}';
BEGIN
    RETURN CASE WHEN jsonb_typeof(content) = 'object' THEN
        content ?& (text_keys || number_keys || '{submitted, lines, extra_numbers}')
        AND NOT content @? '$.** ? (@.type() == "number" && @.abs() > 1e36)'
        AND NOT content @? '$.lines.** ? (@.type() == "number" && @.abs() > 1e15)'
        AND NOT EXISTS (
            SELECT FROM jsonb_each(content) WHERE CASE
                WHEN key = ANY (text_keys) OR starts_with(key, 'extra_') AND key <> 'extra_numbers'
                    THEN jsonb_typeof(value) = 'string'
                WHEN key = ANY (number_keys) THEN jsonb_typeof(value) IN ('number', 'null')
                WHEN key = 'submitted' THEN value = 'null'
                    OR value @@ 'strict $.type() == "number" && $ > -7e10 && $ < 2.6e11'
                WHEN key = 'extra_numbers' THEN jsonb_typeof(value) = 'object'
                    AND NOT value @? 'strict $.* ? (@.type() != "number" && @.type() != "null")'
                WHEN key = 'lines' THEN jsonb_typeof(value) = 'array'
                    AND jsonb_array_length(value) = jsonb_array_length(jsonb_path_query_array(
                        value,
                        'strict $[*] ? (@.size() == 3 && @[0].type() == "string"
                            && (@[1].type() == "number" || @[1].type() == "null")
                            && (@[2].type() == "number" || @[2].type() == "null"))'
                    ))
                ELSE jsonb_typeof(value) NOT IN ('object', 'array')
            END IS NOT TRUE
        )
    ELSE false END;
END $$;

-- NOT VALID leaves unchecked the rows that format 1 accepted. NaN sorts above infinity.
-- An essay may contain U+0000, which jsonb cannot represent.
ALTER TABLE contents
    ADD CHECK (is_valid_content(replace(content::text, '\u0000', '\u0001')::jsonb)) NOT VALID;
ALTER TABLE versions
    ADD CHECK (abs(quantity) < 'infinity' AND abs(cost) < 'infinity') NOT VALID;
UPDATE decisions SET score = NULL WHERE score NOT BETWEEN 0 AND 1;
ALTER TABLE decisions ADD CHECK (score BETWEEN 0 AND 1);
UPDATE steps SET at = 0 WHERE at NOT BETWEEN 0 AND 1e10;
ALTER TABLE steps ADD CHECK (at BETWEEN 0 AND 1e10);

-- Membership and visibility

CREATE FUNCTION is_member() RETURNS boolean
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = triage, pg_temp AS $$
    SELECT EXISTS (SELECT FROM members WHERE login = session_user)
$$;

CREATE FUNCTION is_admin() RETURNS boolean
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = triage, pg_temp AS $$
    SELECT EXISTS (SELECT FROM members WHERE login = session_user AND admin)
$$;

CREATE FUNCTION assert_true(is_allowed boolean, error_message text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF is_allowed IS NOT TRUE THEN RAISE '%', error_message; END IF;
END $$;

-- Whether a version's decisions are hidden from other reviewers during double review. They stay
-- hidden from the two reviewers, who may still undo and decide again. A decision that has been
-- visible is never hidden later.
CREATE FUNCTION is_hidden_version(text) RETURNS boolean
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = triage, pg_temp AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM doubles WHERE version = $1 AND (pair IS NULL OR session_user = ANY (pair))
    );
END $$;

-- For the row policy. It takes a decision's id, since a reviewer who could call
-- `is_hidden_version` would learn which applications go to two reviewers.
CREATE FUNCTION is_hidden_decision(text) RETURNS boolean
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = triage, pg_temp AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM decisions
        WHERE id = $1 AND reviewer <> session_user AND is_hidden_version(version)
    );
END $$;

-- Terminates a former member's open transactions in this database, which releases their locks.
-- Returns the process ids of those that the tables' owner lacks the privilege to terminate.
CREATE FUNCTION terminate_transactions(former_login text) RETURNS integer[]
LANGUAGE plpgsql SECURITY DEFINER SET search_path = triage, pg_temp AS $$
DECLARE
    process_ids integer[] := ARRAY(
        SELECT pid FROM pg_stat_activity
        WHERE usename = former_login AND datname = current_database()
            AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'virtualxid')
    );
    needs_grant boolean;
BEGIN
    PERFORM assert_true(is_admin(), 'Only an admin can remove a member.');
    PERFORM assert_true(
        NOT EXISTS (SELECT FROM members WHERE login = former_login), 'That login is still a member.'
    );
    IF process_ids <> '{}' THEN
        needs_grant := NOT pg_has_role('pg_signal_backend', 'USAGE')
            AND NOT pg_has_role(former_login, 'USAGE');
        -- An owner with CREATEROLE joins the login's role for the length of this call.
        IF needs_grant THEN EXECUTE format('GRANT %I TO CURRENT_USER', former_login); END IF;
        PERFORM pg_terminate_backend(pid) FROM unnest(process_ids) pid;
        IF needs_grant THEN EXECUTE format('REVOKE %I FROM CURRENT_USER', former_login); END IF;
    END IF;
    RETURN '{}';
EXCEPTION WHEN insufficient_privilege OR invalid_grant_operation THEN
    RETURN process_ids;
END $$;

-- The log

-- The active decisions, as defined in `storage/repositories/decisions.py`.
CREATE VIEW active_decisions AS
SELECT decisions.version, decisions.reviewer
FROM decisions
JOIN versions ON versions.id = decisions.version
JOIN entries ON entries.application = versions.application AND entries.decision = decisions.id
WHERE NOT EXISTS (
    SELECT FROM entries later
    WHERE later.application = entries.application AND later.number > entries.number
        AND later.previous = entries.decision
);

-- The write lock is on the one row of `team`, which only this function can lock. Any login could
-- take an advisory lock, or a lock that conflicts with LOCK TABLE.
CREATE FUNCTION take_turn() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = triage, pg_temp AS $$
BEGIN
    -- With an older snapshot, the rules would miss a later removal or resolution.
    PERFORM assert_true(
        current_setting('transaction_isolation') = 'read committed',
        'Writing requires the READ COMMITTED isolation level.'
    );
    IF NOT is_member() THEN
        RAISE insufficient_privilege USING MESSAGE = 'you are not a member of this team';
    END IF;
    PERFORM FROM team FOR UPDATE;
END $$;

CREATE FUNCTION acquire_write_lock() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM triage.take_turn();
    RETURN NULL;
END $$;

-- The same as `fast_track_marker.has_fast_track_reason`.
CREATE FUNCTION has_fast_track_reason(reasons json) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT reasons::jsonb @? '$[*] ? (@ starts with "Fast-tracked under audit ")'
$$;

CREATE FUNCTION check_reviewer() RETURNS trigger
LANGUAGE plpgsql SET search_path = triage, pg_temp AS $$
BEGIN
    PERFORM assert_true(NEW.reviewer = session_user, 'You can only decide in your own name.');
    IF TG_TABLE_NAME = 'steps' THEN
        PERFORM assert_true(NEW.action <> 'resolve' OR is_admin(), 'Only an admin can resolve.');
    ELSIF has_fast_track_reason(NEW.reasons) THEN
        PERFORM assert_true(is_admin(), 'Only an admin can fast-track.');
    END IF;
    RETURN NEW;
END $$;

CREATE FUNCTION check_version() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = triage, pg_temp AS $$
BEGIN
    PERFORM assert_true(
        NOT EXISTS (
            SELECT FROM current_versions WHERE version = NEW.id AND application <> NEW.application
        ),
        'That version is of another application.'
    );
    RETURN NEW;
END $$;

CREATE FUNCTION check_entry() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = triage, pg_temp AS $$
DECLARE
    step steps;
    new_decision decisions;
    old_decision decisions;
    overrules boolean;
    is_current boolean;
BEGIN
    SELECT * INTO step FROM steps WHERE id = NEW.step;
    SELECT * INTO new_decision FROM decisions WHERE id = NEW.decision;
    SELECT * INTO old_decision FROM decisions WHERE id = NEW.previous;
    PERFORM assert_true(step.reviewer = session_user, 'You can only add to your own steps.');
    PERFORM assert_true(step.action <> 'resolve' OR is_admin(), 'Only an admin can resolve.');
    PERFORM assert_true(
        NOT EXISTS (
            SELECT FROM versions
            WHERE id IN (new_decision.version, old_decision.version)
                AND application <> NEW.application
        ),
        'That decision is on another application.'
    );
    IF has_fast_track_reason(new_decision.reasons)
        AND (step.action = 'bulk' OR step.action = 'redo' AND NEW.previous IS NULL)
    THEN
        PERFORM assert_true(
            NOT EXISTS (SELECT FROM active_decisions WHERE version = new_decision.version),
            'An application in the fast-track lane was decided meanwhile: approve the lane again.'
        );
        DELETE FROM doubles WHERE version = new_decision.version;
    END IF;
    -- An admin may log a decision again, which changes only the order of the active ones.
    IF NEW.decision = NEW.previous AND is_admin() THEN
        RETURN NEW;
    ELSIF step.target IS NULL THEN
        PERFORM assert_true(
            coalesce(new_decision.reviewer = session_user, true),
            'You can only decide in your own name.'
        );
    ELSE
        PERFORM assert_true(
            EXISTS (
                SELECT FROM entries e JOIN steps s ON s.id = e.step
                WHERE s.id = step.target AND s.reviewer = session_user
                    AND e.application = NEW.application
                    AND ARRAY[NEW.decision, NEW.previous] = CASE step.action
                        WHEN 'redo' THEN ARRAY[e.decision, e.previous]
                        ELSE ARRAY[e.previous, e.decision] END
            ),
            'You can only undo and redo your own steps.'
        );
    END IF;

    overrules := old_decision.reviewer <> session_user
        AND coalesce(new_decision.version = old_decision.version, true);
    IF NOT is_admin() THEN
        -- Any member can insert a version, so only the version that an admin last published may
        -- supersede others' decisions, either by replacing them or by becoming current.
        is_current := EXISTS (
            SELECT FROM current_versions
            WHERE application = NEW.application AND version = new_decision.version
        );
        PERFORM assert_true(
            (overrules OR old_decision.reviewer <> session_user AND NOT is_current) IS NOT TRUE,
            'Only an admin can change someone else''s decision.'
        );
        PERFORM assert_true(
            is_current OR NOT EXISTS (
                SELECT FROM versions v JOIN active_decisions f ON f.version = v.id
                WHERE v.application = NEW.application AND v.id <> new_decision.version
                    AND f.reviewer <> session_user
                    -- Undoing a decision on the current version restores the state before it.
                    AND (step.action <> 'undo' OR v.id IN (
                        SELECT version FROM current_versions WHERE application = NEW.application
                    ))
            ),
            'Someone else has decided another version of this application.'
        );
        -- An undo restores a superseded decision, but not one that was since changed or cleared.
        PERFORM assert_true(
            new_decision.reviewer = session_user OR (
                SELECT e.decision IS NOT DISTINCT FROM new_decision.id
                FROM entries e LEFT JOIN decisions d ON d.id = e.decision
                WHERE e.application = NEW.application
                    AND new_decision.id IN (e.decision, e.previous)
                    AND coalesce(d.version = new_decision.version, true)
                ORDER BY e.number DESC LIMIT 1
            ) IS NOT FALSE,
            'Only an admin can change someone else''s decision.'
        );
        PERFORM assert_true(
            NOT EXISTS (
                SELECT FROM entries e
                JOIN steps s ON s.id = e.step
                JOIN decisions d ON d.id = e.decision
                WHERE e.application = NEW.application AND s.action = 'resolve'
                    AND e.decision IS DISTINCT FROM e.previous
                    AND d.version = new_decision.version AND new_decision.reviewer <> d.reviewer
                    AND d.reviewer IN (
                        SELECT reviewer FROM active_decisions WHERE version = new_decision.version
                    )
            ),
            'An admin had already settled this application.'
        );
    ELSIF overrules OR step.action = 'resolve' THEN
        DELETE FROM doubles WHERE version = new_decision.version;
    END IF;
    RETURN NEW;
END $$;

-- Recomputes the reviewers and the `open` flag of the queue rows with these version ids.
CREATE FUNCTION update_queue_state(text[]) RETURNS void LANGUAGE plpgsql
SET search_path = triage, pg_temp SET enable_seqscan = off SET plan_cache_mode = auto AS $$
DECLARE
    version_id text;
    reviewers text[];
    is_double_review boolean;
BEGIN
    FOREACH version_id IN ARRAY $1 LOOP
        reviewers := ARRAY(
            SELECT DISTINCT reviewer FROM active_decisions WHERE version = version_id
        );
        UPDATE doubles
        SET pair = coalesce(pair, CASE WHEN cardinality(reviewers) > 1 THEN reviewers END)
        WHERE version = version_id;
        is_double_review := FOUND;
        UPDATE queue
        SET deciders = reviewers, open = cardinality(reviewers) <= is_double_review::integer
        WHERE version = version_id;
    END LOOP;
END $$;

-- The same as `ErasureRepository.delete_text`. A team's server has no rows in `notes`.
CREATE FUNCTION delete_text(keys text[]) RETURNS void
LANGUAGE sql SET search_path = triage, pg_temp AS $$
    DELETE FROM contents WHERE version IN (SELECT id FROM versions WHERE application = ANY (keys));
    UPDATE decisions SET note = '', letter = ''
    WHERE (note <> '' OR letter <> '')
        AND version IN (SELECT id FROM versions WHERE application = ANY (keys));
$$;

CREATE FUNCTION apply_entry() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = triage, pg_temp AS $$
BEGIN
    -- A member who has not yet fetched an erasure sends the text again with each decision.
    IF EXISTS (SELECT FROM erasures WHERE NEW.application = ANY (applications)) THEN
        PERFORM delete_text(ARRAY[NEW.application]);
    END IF;
    PERFORM update_queue_state(
        ARRAY(SELECT DISTINCT version FROM decisions WHERE id IN (NEW.decision, NEW.previous))
    );
    RETURN NULL;
END $$;

CREATE TRIGGER reviewer_check BEFORE INSERT ON decisions
FOR EACH ROW EXECUTE FUNCTION check_reviewer();
CREATE TRIGGER reviewer_check BEFORE INSERT ON steps FOR EACH ROW EXECUTE FUNCTION check_reviewer();
CREATE TRIGGER version_check BEFORE INSERT ON versions
FOR EACH ROW EXECUTE FUNCTION check_version();
CREATE TRIGGER write_lock BEFORE INSERT ON entries EXECUTE FUNCTION acquire_write_lock();
CREATE TRIGGER entry_check BEFORE INSERT ON entries FOR EACH ROW EXECUTE FUNCTION check_entry();
CREATE TRIGGER queue_update AFTER INSERT ON entries FOR EACH ROW EXECUTE FUNCTION apply_entry();

-- The queue and its leases

CREATE FUNCTION lease_duration() RETURNS interval
LANGUAGE sql STABLE AS $$ SELECT interval '5 minutes' $$;

-- Renews this client's leases on `retained_rows`, unless another client has them, and releases its
-- others. Then leases the `requested_count` best-ranked available rows that are not in
-- `skipped_rows`. Returns all of its leased rows, the new ones in queue order. It is safe to retry.
-- One login's clients share a limit of 100 leases.
CREATE FUNCTION hold(
    batch_id text, client_id text, retained_rows integer[], requested_count integer,
    skipped_rows integer[]
)
RETURNS SETOF integer LANGUAGE plpgsql SECURITY DEFINER SET search_path = triage, pg_temp AS $$
DECLARE
    own_login text := session_user;
    lease_owner text := own_login || '/' || client_id;
    caller_is_admin boolean := is_admin();
    -- Leases cannot be renewed while the server is down, so a restart extends all of them.
    expiry_cutoff timestamptz := CASE
        WHEN pg_postmaster_start_time() < now() - lease_duration() THEN now() - lease_duration()
        ELSE '-infinity' END;
    quota integer := greatest(0, 100 - (
        SELECT count(*) FROM queue
        WHERE desk IS NOT NULL AND starts_with(desk, own_login || '/') AND desk <> lease_owner
            AND renewed >= expiry_cutoff
    ));
BEGIN
    PERFORM assert_true(is_member(), 'You are not a member of this team.');
    PERFORM assert_true(requested_count <= 10, 'That is too many applications to hold.');
    -- Truncate instead of raising an error, which would stop a client with many unsent decisions.
    retained_rows := ARRAY(SELECT unnest(retained_rows) LIMIT quota);
    requested_count := least(requested_count, quota - cardinality(retained_rows));
    UPDATE queue SET desk = NULL
    WHERE desk = lease_owner AND (batch = batch_id AND position = ANY (retained_rows)) IS NOT TRUE;
    RETURN QUERY
        UPDATE queue SET desk = lease_owner, renewed = now()
        WHERE batch = batch_id AND position = ANY (retained_rows)
            AND (desk IS NULL OR desk = lease_owner OR renewed < expiry_cutoff)
        RETURNING position;
    RETURN QUERY WITH acquired AS (
        UPDATE queue SET desk = lease_owner, renewed = now()
        WHERE batch = batch_id AND position = ANY (ARRAY(
            SELECT position FROM queue
            WHERE batch = batch_id AND open AND (desk IS NULL OR renewed < expiry_cutoff)
                AND position <> ALL (skipped_rows) AND own_login <> ALL (deciders)
                AND (deciders = '{}' OR NOT caller_is_admin AND is_hidden_version(version))
                AND coalesce(audit_rank, rank) < 2147483647  -- `queue_ranks.WITHHELD_RANK`
            ORDER BY coalesce(audit_rank, rank) LIMIT requested_count FOR UPDATE SKIP LOCKED
        ))
        RETURNING position, coalesce(audit_rank, rank) AS queue_rank
    ) SELECT position FROM acquired ORDER BY queue_rank;
END $$;

-- Adds a batch to the queue. The arrays are in row order. Republishing keeps existing leases. About
-- `fraction` (0 to 1) of the rows get two reviewers; a larger one selects a superset.
CREATE FUNCTION enqueue(
    batch_id text, keys text[], version_ids text[], ranks integer[], fraction float8
)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = triage, pg_temp
SET enable_seqscan = on SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    PERFORM assert_true(is_admin(), 'Only an admin can publish.');
    PERFORM take_turn();
    PERFORM assert_true(
        NOT EXISTS (SELECT unnest(keys) INTERSECT SELECT unnest(applications) FROM erasures),
        'An applicant was erased meanwhile: publish the batch again.'
    );
    DELETE FROM queue USING unnest(keys) WITH ORDINALITY input_rows (key, number)
    WHERE batch = batch_id AND position = number - 1 AND application <> key;
    DELETE FROM queue WHERE batch = batch_id AND position >= cardinality(keys);
    INSERT INTO current_versions SELECT * FROM unnest(keys, version_ids)
    ON CONFLICT (application) DO UPDATE SET version = excluded.version
    WHERE current_versions.version <> excluded.version;
    INSERT INTO doubles
    SELECT version_id
    FROM unnest(keys, version_ids) input_rows (key, version_id), double_review_salt
    WHERE ('x' || encode(sha256(convert_to(salt || key, 'UTF8')), 'hex'))::bit(32)::bigint
            < fraction * 2 ^ 32
        AND NOT EXISTS (SELECT FROM decisions WHERE version = version_id)
    ON CONFLICT DO NOTHING;
    -- Superseded versions leave the queue, and their decisions are no longer hidden.
    DELETE FROM doubles USING versions, unnest(keys, version_ids) input_rows (key, version_id)
    WHERE doubles.version = versions.id AND application = key AND versions.id <> version_id;
    DELETE FROM queue USING unnest(keys, version_ids) input_rows (key, version_id)
    WHERE application = key AND version <> version_id;
    INSERT INTO queue (batch, position, rank, application, version)
    SELECT batch_id, row_number - 1, rank, key, version_id
    FROM unnest(ranks, keys, version_ids)
        WITH ORDINALITY input_rows (rank, key, version_id, row_number)
    ON CONFLICT (batch, position) DO UPDATE SET rank = excluded.rank;
    PERFORM update_queue_state(
        ARRAY(SELECT unnest(version_ids) INTERSECT SELECT version FROM decisions)
    );
    ANALYZE queue;
END $$;

CREATE FUNCTION rerank(batch_id text, ranks integer[]) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = triage, pg_temp AS $$
BEGIN
    PERFORM assert_true(is_admin(), 'Only an admin can change the model.');
    UPDATE queue SET rank = ranks[position + 1] WHERE batch = batch_id;
END $$;

-- `ranks` is in row order, and has 0 for a row that keeps its published rank.
CREATE FUNCTION set_audit_ranks(batch_id text, ranks integer[]) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = triage, pg_temp AS $$
BEGIN
    PERFORM assert_true(is_admin(), 'Only an admin can fast-track.');
    PERFORM assert_true(
        cardinality(ranks) = (SELECT size FROM publications WHERE id = batch_id),
        'This batch was withdrawn or published again: open it again.'
    );
    UPDATE queue SET audit_rank = nullif(ranks[position + 1], 0)
    WHERE batch = batch_id AND audit_rank IS DISTINCT FROM nullif(ranks[position + 1], 0);
END $$;

-- Deletes the queue rows at `positions`, which were removed from the batch, and renumbers the rest.
CREATE FUNCTION remove_queue_rows(batch_id text, positions integer[]) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = triage, pg_temp AS $$
BEGIN
    PERFORM assert_true(is_admin(), 'Only an admin can erase an applicant.');
    DELETE FROM queue WHERE batch = batch_id AND position = ANY (positions);
    -- Renumber through negative values, because the primary key is checked after each row.
    UPDATE queue
    SET position = (SELECT count(*) FROM unnest(positions) p WHERE p < position) - position - 1
    WHERE batch = batch_id;
    UPDATE queue SET position = -position - 1 WHERE batch = batch_id;
END $$;

CREATE FUNCTION record_erasure(id text, keys text[], teacher_digest text, label_digests text[])
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = triage, pg_temp AS $$
BEGIN
    PERFORM assert_true(is_admin(), 'Only an admin can erase an applicant.');
    PERFORM take_turn();
    INSERT INTO erasures VALUES (id, keys, teacher_digest, label_digests);
    PERFORM delete_text(keys);
END $$;

CREATE FUNCTION dequeue() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = triage, pg_temp AS $$
BEGIN
    DELETE FROM queue WHERE batch = OLD.id;
    RETURN NULL;
END $$;
CREATE TRIGGER withdrawn AFTER DELETE ON publications FOR EACH ROW EXECUTE FUNCTION dequeue();

CREATE VIEW waiting AS
SELECT batch, count(*) AS applications FROM queue WHERE open AND is_member() GROUP BY batch;

-- Only the rows of an audit's current round have negative ranks.
CREATE VIEW audited_batches AS
SELECT id AS batch, min_rank < 0 AS is_auditing
FROM publications, LATERAL (SELECT min(audit_rank) FROM queue WHERE batch = id) ranks (min_rank)
WHERE min_rank IS NOT NULL AND is_member();

-- Privileges

GRANT USAGE ON SCHEMA triage TO PUBLIC;
REVOKE EXECUTE ON FUNCTION
    is_hidden_version, update_queue_state, delete_text, check_version, check_entry, apply_entry,
    dequeue FROM PUBLIC;
GRANT SELECT ON team, alembic_version, waiting, audited_batches TO PUBLIC;
GRANT USAGE ON steps_number_seq, entries_number_seq TO PUBLIC;
GRANT SELECT, INSERT ON applications, versions, contents, decisions TO PUBLIC;
GRANT SELECT ON steps, entries, members, pieces, publications, batches, policies TO PUBLIC;
GRANT SELECT ON erasures TO PUBLIC;
ALTER TABLE erasures ENABLE ROW LEVEL SECURITY;
CREATE POLICY member_read ON erasures FOR SELECT USING ((SELECT is_member()));
GRANT SELECT ON audits TO PUBLIC;
ALTER TABLE audits ENABLE ROW LEVEL SECURITY;
CREATE POLICY admin_access ON audits USING ((SELECT is_admin()));

-- UPDATE or DELETE on a table permits LOCK TABLE, whatever its row policies, so only the logins of
-- admins have those rights.
CREATE FUNCTION set_admin_rights(member_login text) RETURNS void
LANGUAGE plpgsql SET search_path = triage, pg_temp AS $$
DECLARE
    rights text :=
        'INSERT, UPDATE, DELETE ON members, pieces, publications, batches, policies, audits';
BEGIN
    IF member_login <> current_user AND EXISTS (SELECT FROM pg_roles WHERE rolname = member_login)
    THEN
        EXECUTE format(
            CASE WHEN EXISTS (SELECT FROM members WHERE login = member_login AND admin)
                THEN 'GRANT %s TO %I' ELSE 'REVOKE %s FROM %I' END,
            rights, member_login
        );
    END IF;
END $$;

CREATE FUNCTION update_admin_rights() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = triage, pg_temp AS $$
BEGIN
    PERFORM set_admin_rights(OLD.login), set_admin_rights(NEW.login);
    RETURN NULL;
END $$;
REVOKE EXECUTE ON FUNCTION set_admin_rights, update_admin_rights FROM PUBLIC;
CREATE TRIGGER admin_rights AFTER INSERT OR UPDATE OR DELETE ON members
FOR EACH ROW EXECUTE FUNCTION update_admin_rights();
SELECT set_admin_rights(login) FROM members;

DO $$
DECLARE
    name text;
    visible text;
BEGIN
    -- Only the server assigns `number`, so it is excluded from the grant.
    FOREACH name IN ARRAY '{steps, entries}'::text[] LOOP
        EXECUTE format('GRANT INSERT (%s) ON %I TO PUBLIC', (
            SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute
            WHERE attrelid = name::regclass AND attnum > 0 AND NOT attisdropped
                AND attname <> 'number'
        ), name);
    END LOOP;
    FOREACH name IN ARRAY '{members, pieces, publications, batches, policies}'::text[] LOOP
        EXECUTE format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY', name);
        EXECUTE format(
            'CREATE POLICY member_read ON %I FOR SELECT USING ((SELECT is_member()))', name
        );
        EXECUTE format('CREATE POLICY admin_access ON %I USING ((SELECT is_admin()))', name);
    END LOOP;
    -- Rows that would reveal a hidden decision are hidden too.
    FOR name, visible IN VALUES
        ('steps', 'true'),
        ('decisions', 'reviewer = session_user OR NOT is_hidden_decision(id)'),
        ('entries', '(decision IS NULL OR (SELECT true FROM decisions d WHERE d.id = decision))
            AND (previous IS NULL OR (SELECT true FROM decisions d WHERE d.id = previous))'),
        ('versions', '(SELECT true FROM decisions d WHERE d.version = versions.id LIMIT 1)'),
        ('contents', '(SELECT true FROM decisions d WHERE d.version = contents.version LIMIT 1)'),
        ('applications',
            '(SELECT true FROM versions v WHERE v.application = applications.id LIMIT 1)')
    LOOP
        EXECUTE format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY', name);
        EXECUTE format(
            'CREATE POLICY member_read ON %I FOR SELECT
            USING ((SELECT is_admin()) OR (SELECT is_member()) AND (%s))', name, visible
        );
        EXECUTE format(
            'CREATE POLICY member_insert ON %I FOR INSERT WITH CHECK ((SELECT is_member()))', name
        );
    END LOOP;
END $$;
