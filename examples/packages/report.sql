SELECT printf('%d packages in %d sections take %.0f MiB', count(*), count(DISTINCT section),
              sum(kib) / 1024.0)
FROM packages;

.mode box
.print
.print Largest sections
SELECT section, count(*) AS packages, sum(kib) / 1024 AS MiB
FROM packages GROUP BY section ORDER BY sum(kib) DESC, section LIMIT :top;

.print
.print Most depended on
SELECT needs AS package, count(*) AS dependants
FROM dependencies GROUP BY needs ORDER BY dependants DESC, needs LIMIT :top;
