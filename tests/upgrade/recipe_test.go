package upgrade

// What the next fixture holds. A feature that stores something new adds to it here. Older fixtures do not read this.

// Grace lasts nineteen years and TTLs fifteen or more, so that no answer changes with time.
const longGrace = "gc_grace_seconds = 600000000"

var schema = []string{
	"CREATE TYPE place (name text, height int)",
	`CREATE TABLE every_type (id int PRIMARY KEY, an_ascii ascii, a_bigint bigint, a_blob blob, a_boolean boolean, a_date date,
		a_decimal decimal, a_double double, a_duration duration, a_float float, an_inet inet, an_int int, a_smallint smallint,
		a_text text, a_time time, a_timestamp timestamp, a_timeuuid timeuuid, a_tinyint tinyint, a_uuid uuid, a_varint varint,
		a_list list<int>, a_set set<text>, a_map map<text, frozen<list<int>>>, a_tuple tuple<int, text>, a_place place,
		frozen_places frozen<map<int, frozen<place>>>, a_vector vector<float, 2>)`,
	`CREATE TABLE every_key (p text, q int, a ascii, b bigint, c blob, d boolean, e date, f decimal, g double, h float, i inet,
		j smallint, k time, l timestamp, m timeuuid, n tinyint, o uuid, r varint, s frozen<list<text>>, t frozen<set<int>>,
		u frozen<map<int, text>>, v tuple<int, text>, w frozen<place>, x vector<float, 2>, written int,
		PRIMARY KEY ((p, q), a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, r, s, t, u, v, w, x))
		WITH CLUSTERING ORDER BY (a DESC, b ASC, c DESC)`,
	`CREATE TABLE cells (k int, c int, shared text STATIC, v text, l list<int>, s set<int>, m map<int, text>, PRIMARY KEY (k, c))
		WITH comment = 'deletes and TTLs' AND ` + longGrace,
	"CREATE TABLE counts (k int, c int, n counter, total counter STATIC, PRIMARY KEY (k, c))",
	"CREATE TABLE wide (k text, c int, v text, PRIMARY KEY (k, c)) WITH CLUSTERING ORDER BY (c DESC) AND " + longGrace,
	"CREATE TABLE large (k int, c int, v blob, PRIMARY KEY (k, c))",
	"CREATE TABLE altered (k int PRIMARY KEY, stays text, goes text, returns text)",
	"CREATE TABLE truncated (k int PRIMARY KEY)",
	"CREATE TABLE dropped (k int PRIMARY KEY)",
	"INSERT INTO dropped (k) VALUES (1)",
	"UPDATE altered SET goes = 'gone' WHERE k = 0",

	"CREATE TABLE people (id int PRIMARY KEY, city text, age int, tags set<text>, taste vector<float, 3>)",
	"CREATE INDEX by_city ON people (city) USING 'sai' WITH OPTIONS = {'case_sensitive': 'false'}",
	"CREATE INDEX by_age ON people (age) USING 'sai'",
	"CREATE INDEX by_tag ON people (tags)",
	"CREATE INDEX by_taste ON people (taste) USING 'sai' WITH OPTIONS = {'similarity_function': 'euclidean'}",

	"CREATE ROLE readers",
	"CREATE ROLE ann WITH LOGIN = true AND PASSWORD = $$" + password + "$$",
	"GRANT readers TO ann",
	"GRANT SELECT ON kept.counts TO readers",
	"GRANT MODIFY ON kept.truncated TO ann",
}

// eachRound runs before each flush, and once more after the last.
var eachRound = []string{
	`INSERT INTO every_type JSON '{"id": $N, "an_ascii": "plain", "a_bigint": -9007199254740993, "a_blob": "0x00ff", "a_boolean": true,
		"a_date": "2024-02-29", "a_decimal": "1234.50", "a_double": 0.1, "a_duration": "14mo3d5ns", "a_float": 1.5,
		"an_inet": "2001:db8::1", "an_int": -2147483648, "a_smallint": -300, "a_text": "naïve ⛵ $N", "a_time": "13:30:54.000000007",
		"a_timestamp": "2024-02-29 12:00:00.123Z", "a_timeuuid": "50554d6e-29bb-11e5-b345-feff819cdc9f", "a_tinyint": -7,
		"a_uuid": "123e4567-e89b-42d3-a456-426614174000", "a_varint": "123456789012345678901234567890", "a_list": [3, 1, 3],
		"a_set": ["b", "a"], "a_map": {"k": [1, 2]}, "a_tuple": [1, null], "a_place": {"name": "Quay", "height": 9},
		"frozen_places": {"1": {"name": "Pier"}}, "a_vector": [0.5, -1]}'`,
	"INSERT INTO every_key (p, q, " + clusteringColumns + ", written) VALUES ('é', -1, 'a$N', " + laterClustering + ", $N)",

	"INSERT INTO cells (k, c, shared, v, l, s, m) VALUES ($N, 0, 'static $N', 'whole', [1, 2], {1, 2}, {1: 'a', 2: 'b'})",
	"UPDATE cells SET v = 'row $N' WHERE k = $N AND c IN (1, 2, 3, 4, 5, 6)",
	"INSERT INTO cells (k, c) VALUES ($N, 7)",
	"INSERT INTO cells (k, c, v) VALUES ($N, 8, 'expires') USING TTL 600000000",
	"UPDATE cells USING TTL 500000000 SET m[3] = 'expires sooner' WHERE k = $N AND c = 8",
	"INSERT INTO cells (k, c, v) VALUES ($N, 9, 'claimed') IF NOT EXISTS",
	"INSERT INTO cells (k, c, shared, v) VALUES (1$N, 0, 'deleted', 'with its partition')",
	// Each change below lies in a later run than what it changes.
	"UPDATE cells SET l = [0] + l, s = s - {1}, m[1] = 'changed' WHERE k = $P AND c = 0",
	"UPDATE cells SET l = l + [$N] WHERE k = $P AND c = 0",
	"DELETE v, m[2] FROM cells WHERE k = $P AND c = 0",
	"DELETE FROM cells WHERE k = $P AND c = 1",
	"DELETE FROM cells WHERE k = $P AND c > 2 AND c <= 4",
	"DELETE FROM cells WHERE k = 10 + $P",
	"DELETE FROM wide WHERE k = 'one' AND c >= $N00 AND c < $N10",

	"UPDATE counts SET n = n + 1$N, total = total - 1 WHERE k = 0 AND c = 0",
	"UPDATE counts SET n = n + 1 WHERE k = 0 AND c = 1$N",
	"DELETE FROM counts WHERE k = 0 AND c = 10",
	`BEGIN BATCH INSERT INTO altered (k, stays) VALUES (1$N, 'batched'); INSERT INTO truncated (k) VALUES ($N);
		UPDATE people SET city = 'Moved' WHERE id = $N; DELETE FROM people WHERE id = 2$N; APPLY BATCH`,
	"INSERT INTO altered (k, stays, returns) VALUES ($N, 'stays', 'round $N')",
}

const (
	clusteringColumns = "a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, r, s, t, u, v, w, x"
	// laterClustering is the values of all but the first.
	laterClustering = `-2, 0x00ff00, true, '1969-07-20', -1.25, -0.5, 2.5, '192.0.2.1', -3, '08:12:54', -4, ` +
		`50554d6e-29bb-11e5-b345-feff819cdc9f, -5, 123e4567-e89b-42d3-a456-426614174000, -99999999999999999999, ` +
		`['', 'x'], {2, 1}, {1: 'y'}, (1, 'z'), {name: 'Quay'}, [1, -1]`
)

// schemaChanges run after the last flush, so the files still hold what they remove.
var schemaChanges = []string{
	"ALTER TABLE altered DROP (goes, returns)",
	"ALTER TABLE altered ADD returns text",
	"TRUNCATE truncated",
	"DROP TABLE dropped",
	"CREATE MATERIALIZED VIEW in_city AS SELECT city, id, age FROM people WHERE city IS NOT NULL AND id IS NOT NULL PRIMARY KEY (city, id)",
}

type statement struct{ role, text string }

var reads = []statement{
	{admin, "SELECT JSON * FROM every_type"},
	{admin, "SELECT JSON * FROM every_key"},
	// A lookup encodes the key anew, so it finds nothing if the encoding of any type has changed.
	{admin, "SELECT JSON written FROM every_key WHERE p = 'é' AND q = -1 AND (" + clusteringColumns + ") = ('a0', " + laterClustering + ")"},
	{admin, "SELECT JSON * FROM cells"},
	{admin, "SELECT JSON k, writetime(v) AS written, ttl(v) - ttl(m[3]) AS apart FROM cells WHERE k IN (0, 3) AND c = 8"},
	{admin, "SELECT JSON count(v) AS cells, count(ttl(v)) AS expiring FROM cells"},
	{admin, "SELECT JSON * FROM wide"},
	{admin, "SELECT JSON c FROM wide WHERE k = 'one' AND c >= 298 AND c <= 311 ORDER BY c ASC"},
	{admin, "SELECT JSON * FROM large"},
	{admin, "SELECT JSON * FROM altered"},
	{admin, "SELECT JSON * FROM truncated"},
	{admin, "SELECT JSON * FROM people"},
	{admin, "SELECT JSON id FROM people WHERE city = 'moved'"},
	{admin, "SELECT JSON id, age FROM people WHERE age >= 68"},
	{admin, "SELECT JSON id FROM people WHERE tags CONTAINS 'tag21'"},
	{admin, "SELECT JSON id FROM people ORDER BY taste ANN OF [21.2, 0, 1] LIMIT 3"},
	{admin, "SELECT JSON id FROM people ORDER BY taste ANN OF [119.6, 1, 1] LIMIT 3"},
	{admin, "SELECT JSON * FROM in_city WHERE city IN ('City 1', 'Moved')"},
	{admin, "SELECT JSON table_name, comment, gc_grace_seconds FROM system_schema.tables WHERE keyspace_name = 'kept'"},
	{admin, "SELECT JSON replication FROM system_schema.keyspaces WHERE keyspace_name = 'kept'"},
	{admin, "SELECT JSON index_name FROM system_schema.indexes WHERE keyspace_name = 'kept'"},
	{admin, "SELECT JSON role, can_login, is_superuser, member_of FROM system_auth.roles"},
	{"ann", "SELECT JSON * FROM counts"},
	{"ann", "SELECT JSON * FROM people"},
}

var writes = []statement{
	// The markers of a cell, a row, a range and a partition turn these away.
	{admin, "UPDATE cells USING TIMESTAMP 1 SET v = 'too late' WHERE k IN (0, 2) AND c IN (0, 1, 3)"},
	{admin, "UPDATE cells USING TIMESTAMP 1 SET v = 'too late' WHERE k IN (10, 12) AND c = 0"},

	{admin, "UPDATE cells SET l[1] = 99, s = s + {99}, shared = 'later' WHERE k = 0 AND c = 0"},
	{admin, "INSERT INTO cells (k, c, v) VALUES (0, 9, 'claimed twice') IF NOT EXISTS"},
	{admin, "UPDATE cells SET v = 'later' WHERE k = 3 AND c = 9 IF v = 'claimed'"},
	{admin, "UPDATE counts SET n = n + 1000 WHERE k = 0 AND c = 0"},
	{admin, "ALTER TYPE place ADD depth int"},
	{admin, "UPDATE every_type SET a_place.depth = 4 WHERE id = 0"},
	{admin, "DELETE FROM wide WHERE k = 'one' AND c = 299"},
	{admin, "UPDATE people SET city = 'Moved', age = 99, taste = [21, 0, 1] WHERE id = 41"},
	{admin, "DELETE FROM people WHERE id = 0"},
	{admin, "ALTER TABLE altered ADD added int"},
	{admin, "UPDATE altered SET added = 1 WHERE k = 0"},
	{"ann", "INSERT INTO truncated (k) VALUES (99)"},
	{"ann", "DELETE FROM counts WHERE k = 0"},
}
