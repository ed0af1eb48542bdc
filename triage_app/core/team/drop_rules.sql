-- Drops every object that `rules.sql` of any format created. Deletes no data.

DO $$
DECLARE
    command text;
BEGIN
    FOR command IN
        WITH relations AS (
            SELECT oid, relkind FROM pg_class WHERE relnamespace = 'triage'::regnamespace
        )
        SELECT format('DROP POLICY %I ON %s', polname, polrelid::regclass)
        FROM pg_policy WHERE polrelid IN (SELECT oid FROM relations)
        UNION ALL
        SELECT format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass)
        FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM relations) AND NOT tgisinternal
        UNION ALL
        -- The rules leave their constraints unnamed, so these have PostgreSQL's default names.
        SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname)
        FROM pg_constraint
        WHERE conrelid IN (SELECT oid FROM relations) AND contype = 'c' AND conname ~ '_check\d*$'
        UNION ALL
        SELECT 'DROP VIEW ' || string_agg(oid::regclass::text, ', ')
        FROM relations WHERE relkind = 'v'
    LOOP
        EXECUTE command;
    END LOOP;
    EXECUTE (
        SELECT 'DROP FUNCTION ' || string_agg(oid::regprocedure::text, ', ')
        FROM pg_proc WHERE pronamespace = 'triage'::regnamespace
    );
END $$;

REVOKE ALL ON ALL TABLES IN SCHEMA triage FROM PUBLIC;
REVOKE ALL ON ALL SEQUENCES IN SCHEMA triage FROM PUBLIC;
