CREATE TEMP TABLE staging (name TEXT, section TEXT, kib INTEGER, needs TEXT);
.mode tabs
.import --schema temp out/all.tsv staging

BEGIN;
DROP TABLE IF EXISTS packages;
DROP TABLE IF EXISTS dependencies;
CREATE TABLE packages AS SELECT name, section, kib FROM staging WHERE needs = '';
CREATE TABLE dependencies AS SELECT DISTINCT name, needs FROM staging WHERE needs <> '';
COMMIT;
