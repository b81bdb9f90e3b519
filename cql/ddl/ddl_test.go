package ddl_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/uuid"

	"flotilla/cql/cqlerr"
	"flotilla/cql/ddl"
	"flotilla/cql/describe"
	"flotilla/cql/plan"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
)

func try(catalog *schema.Catalog, cql string) (ddl.Result, error) {
	statement, err := syntax.Parse(cql)
	if err != nil {
		return ddl.Result{}, err
	}
	env := ddl.Env{Keyspace: "ks", Nodes: map[string]int{"east": 2, "west": 1}, NowMicros: 1_000_000, NewUUID: uuid.New(), ViewFilter: plan.ViewFilter}
	return ddl.Apply(catalog, statement, env)
}

func apply(t testing.TB, catalog *schema.Catalog, statements ...string) *schema.Catalog {
	t.Helper()
	for _, cql := range statements {
		result, err := try(catalog, cql)
		if err != nil {
			t.Fatalf("%s: %v", cql, err)
		}
		if result.Catalog != nil {
			catalog = result.Catalog
		}
	}
	return catalog
}

func withKeyspace(t testing.TB, statements ...string) *schema.Catalog {
	t.Helper()
	catalog := apply(t, ddl.First(), "CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
	return apply(t, catalog, statements...)
}

func encode(t *testing.T, value any) string {
	t.Helper()
	encoded, err := json.Marshal(value)
	if err != nil {
		t.Fatalf("encoding: %v", err)
	}
	return string(encoded)
}

func TestIDsAreNeverReused(t *testing.T) {
	const create = "CREATE TABLE t (k int PRIMARY KEY, v int)"
	created := withKeyspace(t, create)
	first := created.Table("ks", "t")

	truncated := apply(t, created, "TRUNCATE t")
	second := truncated.Table("ks", "t")
	if second.ID <= first.ID || second.UUID != first.UUID || truncated.TableByID(first.ID) != nil {
		t.Errorf("TRUNCATE turned table %d (%s) into %d (%s)", first.ID, first.UUID, second.ID, second.UUID)
	}
	if events := schema.Events(created, truncated); events != nil {
		t.Errorf("TRUNCATE announced %v", events)
	}
	if third := apply(t, truncated, "DROP TABLE t", create).Table("ks", "t"); third.ID <= second.ID {
		t.Errorf("a new table got id %d, after %d", third.ID, second.ID)
	}
	old := first.Column("v").ID
	if readded := apply(t, created, "ALTER TABLE t DROP v", "ALTER TABLE t ADD v int").Table("ks", "t"); readded.ColumnByID(old) != nil {
		t.Errorf("column id %d came back", old)
	}
}

func TestVersionMovesOnlyOnTouchedTables(t *testing.T) {
	before := withKeyspace(t,
		"CREATE TYPE inner_type (a int)",
		"CREATE TYPE outer_type (i frozen<inner_type>)",
		"CREATE TABLE plain (k int PRIMARY KEY)",
		"CREATE TABLE nested (k int PRIMARY KEY, v list<frozen<outer_type>>)")
	for cql, want := range map[string]string{
		"ALTER TYPE inner_type ADD b int":                                                           "nested",
		"ALTER TABLE plain WITH comment = 'x'":                                                      "plain",
		"ALTER KEYSPACE ks WITH durable_writes = false":                                             "",
		"ALTER KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}": "nested plain",
	} {
		after := apply(t, before, cql)
		var touched []string
		for _, table := range after.Keyspace("ks").Tables() {
			if table.Version == after.Version {
				touched = append(touched, table.Name)
			} else if table != before.Table("ks", table.Name) {
				t.Errorf("%s: copied %s", cql, table)
			}
		}
		if got := strings.Join(touched, " "); got != want || after.Version != before.Version+1 {
			t.Errorf("%s: touched %q at version %d, want %q at %d", cql, got, after.Version, want, before.Version+1)
		}
	}
}

func TestReplicationAcrossDatacenters(t *testing.T) {
	const create = "CREATE KEYSPACE wide WITH replication = "
	_, err := try(ddl.First(), create+"{'class': 'NetworkTopologyStrategy', 'replication_factor': 3}")
	if err == nil || cqlerr.From(err).Code != cqlerr.ConfigError {
		t.Fatalf("six replicas gave %v", err)
	}
	_, suggestion, _ := strings.Cut(err.Error(), "replication = ")
	keyspace := apply(t, ddl.First(), create+suggestion).Keyspace("wide")
	if keyspace.Replicas != 3 || keyspace.Replication["east"] != "2" || keyspace.Replication["west"] != "1" {
		t.Errorf("the suggestion %s gave %d replicas as %v", suggestion, keyspace.Replicas, keyspace.Replication)
	}
}

func TestTypesCannotGrowExponentially(t *testing.T) {
	catalog := withKeyspace(t, "CREATE TYPE t0 (a int, b int)")
	for i := 1; i < 20; i++ {
		result, err := try(catalog, fmt.Sprintf("CREATE TYPE t%d (a frozen<t%d>, b frozen<t%[2]d>)", i, i-1))
		if err != nil {
			if i < 10 || !strings.Contains(err.Error(), "too large") {
				t.Errorf("at level %d: %v", i, err)
			}
			return
		}
		catalog = result.Catalog
	}
	t.Error("a type of a million parts was accepted")
}

// randomStatement draws from so few names that statements often meet each other's objects.
func randomStatement(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	udt := func() string { return pick("a", "z", `"Odd ""type"""`) }
	table := func() string { return pick("t", `"Select"`) }
	name := func() string { return pick("v", "w", `"X y"`, `"from"`) }
	valueType := func() string {
		return pick("int", "text", "list<text>", "vector<float, 2>", "tuple<int, set<int>>", udt(), "frozen<"+udt()+">", "map<int, frozen<"+udt()+">>")
	}
	option := func() string {
		return pick("comment = 'it''s'", "default_time_to_live = 5", "crc_check_chance = 0.00001", "speculative_retry = 'max(5ms, 90.5p)'",
			"compaction = {'class': 'LeveledCompactionStrategy'}", "compression = {'enabled': false}", "caching = {'rows_per_partition': 7}")
	}
	return pick(
		"CREATE KEYSPACE ks WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 1}",
		pick("DROP KEYSPACE ks", "ALTER KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}", "TRUNCATE "+table()),
		"CREATE TYPE "+udt()+" ("+name()+" "+valueType()+")",
		"ALTER TYPE "+udt()+pick(" ADD "+name()+" "+valueType(), " RENAME "+name()+" TO "+name()),
		pick("DROP TYPE "+udt(), "DROP TABLE "+table()),
		"CREATE TABLE "+table()+" (k int, c "+valueType()+", "+name()+" "+valueType()+", PRIMARY KEY (k, c)) WITH "+
			pick(option(), "CLUSTERING ORDER BY (c DESC)"),
		"ALTER TABLE "+table()+" ADD "+name()+" "+valueType()+pick("", " STATIC"),
		"ALTER TABLE "+table()+pick(" DROP "+name(), " RENAME c TO "+name(), " WITH "+option()),
	)
}

// forEachChange calls check after each random statement that changes the schema.
func forEachChange(t *testing.T, check func(before *schema.Catalog, result ddl.Result)) {
	changes := 0
	for seed := range uint64(40) {
		catalog, random := withKeyspace(t), rand.New(rand.NewPCG(seed, 0))
		for range 40 {
			cql := randomStatement(random)
			unchanged := encode(t, catalog)
			result, err := try(catalog, cql)
			if err != nil && (cqlerr.From(err).Code == cqlerr.SyntaxError || cqlerr.From(err).Code == cqlerr.ServerError) {
				t.Fatalf("%s: %v", cql, err)
			}
			if encode(t, catalog) != unchanged {
				t.Fatalf("%s changed the catalog that it was given", cql)
			}
			if result.Catalog != nil {
				check(catalog, result)
				catalog, changes = result.Catalog, changes+1
			}
		}
	}
	if changes < 200 {
		t.Errorf("only %d statements changed anything", changes)
	}
}

func TestDeltasAndSnapshotsReproduceTheCatalog(t *testing.T) {
	forEachChange(t, func(before *schema.Catalog, result ddl.Result) {
		var restored schema.Catalog
		var delta schema.Delta
		if err := json.Unmarshal([]byte(encode(t, before)), &restored); err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal([]byte(encode(t, schema.Diff(before, result.Catalog))), &delta); err != nil {
			t.Fatal(err)
		}
		replica, err := restored.Apply(&delta)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := encode(t, replica)+encode(t, replica.Tables()), encode(t, result.Catalog)+encode(t, result.Catalog.Tables()); got != want {
			t.Fatalf("the replica has\n%s\nand the original\n%s", got, want)
		}
		events := schema.Events(&restored, replica)
		if announced := strings.Contains(fmt.Sprint(events), fmt.Sprint(result.Event)); !announced && (events != nil || result.Event != schema.Event{}) {
			t.Fatalf("the statement answered %v, and the events are %v", result.Event, events)
		}
	})
}

func describeSchema(t *testing.T, catalog *schema.Catalog) (statements []string) {
	elements, err := describe.Elements(&syntax.Describe{Object: syntax.SchemaObject, Internals: true},
		describe.Env{Stored: catalog, Computed: schema.Empty()})
	if err != nil {
		t.Fatal(err)
	}
	for _, element := range elements {
		statements = append(statements, strings.Split(element.CreateStatement(), ";\n")...)
	}
	return statements
}

func checkRestores(t *testing.T, catalog *schema.Catalog) {
	original := describeSchema(t, catalog)
	restored := describeSchema(t, apply(t, ddl.First(), original...))
	if want, got := strings.Join(original, "\n"), strings.Join(restored, "\n"); got != want {
		t.Fatalf("restoring\n%s\ngave\n%s", want, got)
	}
}

func TestDescribeRestoresTheSchema(t *testing.T) {
	forEachChange(t, func(_ *schema.Catalog, result ddl.Result) { checkRestores(t, result.Catalog) })
}

func TestAViewKeepsALongFilterWhole(t *testing.T) {
	filter := "k IN (" + strings.Repeat("1, ", 1000) + "2)"
	catalog := withKeyspace(t, "CREATE TABLE t (k int PRIMARY KEY)", "CREATE MATERIALIZED VIEW v AS SELECT * FROM t WHERE "+filter+" PRIMARY KEY (k)")
	if got := catalog.Table("ks", "v").View.WhereClause(catalog.Table("ks", "t")); got != filter {
		t.Errorf("got %s", got)
	}
}

// FuzzApply demands that any statement is refused as the client's mistake, or leaves a schema that DESCRIBE restores.
func FuzzApply(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 40 {
		f.Add(randomStatement(random))
	}
	f.Add("CREATE INDEX ON t (v) USING 'sai' WITH OPTIONS = {'ascii': 'true'}")
	f.Add("CREATE MATERIALIZED VIEW w AS SELECT * FROM t WHERE v IS NOT NULL AND k IN (1, 2) AND c > 0 PRIMARY KEY (v, k, c)")
	catalog := withKeyspace(f, "CREATE TYPE a (v int)", "CREATE TABLE t (k int, c int, v text, w frozen<a>, PRIMARY KEY (k, c))")
	f.Fuzz(func(t *testing.T, cql string) {
		result, err := try(catalog, cql)
		if err != nil && cqlerr.From(err).Code == cqlerr.ServerError {
			t.Fatal(err)
		}
		if result.Catalog != nil && !strings.Contains(cql, ";\n") { // at which describeSchema cuts
			checkRestores(t, result.Catalog)
		}
	})
}
