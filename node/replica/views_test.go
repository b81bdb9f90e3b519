package replica

import (
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/cql/ddl"
	"flotilla/cql/partition"
	"flotilla/cql/plan"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/node/command"
	"flotilla/node/link"
	"flotilla/raftgroup"
	"flotilla/storage"
)

var viewSeeds = flag.Uint64("view-seeds", 12, "the number of runs of TestViewsAgainstNaiveModel")

// bench plays the log and the network for some replicas of one range, which holds a table and its views.
type bench struct {
	*testing.T
	random   *rand.Rand
	replicas []*Replica
	catalog  *schema.Catalog
	now      partition.Micros
	index    uint64
	// sent holds the items that have left the outbox, of which a late copy may still arrive.
	sent []*peerpb.OutboxItem
}

func newBench(t *testing.T, seed uint64, replicas int) *bench {
	b := &bench{T: t, random: rand.New(rand.NewPCG(seed, 0)), catalog: schema.Empty(), now: 1_800_000_000e6}
	store := storage.NewStore(storage.Options{})
	t.Cleanup(store.Close)
	for i := range replicas {
		r := &Replica{config: Config{
			Listed: Descriptor{Span: token.Ring}, Path: filepath.Join(t.TempDir(), fmt.Sprint(i)), Store: store, Wake: func() {}, Logger: slog.Default(),
		}}
		b.must(r.open())
		t.Cleanup(func() { b.must(r.Close()) })
		b.replicas = append(b.replicas, r)
	}
	b.define("CREATE KEYSPACE k WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
	return b
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) state() *state { return &b.replicas[0].state }

func (b *bench) apply(encoded []byte) *result {
	b.now, b.index = b.now+1, b.index+1
	results := make([]any, 1)
	for _, r := range b.replicas {
		r.apply(&raftgroup.Entry{Index: b.index, Time: int64(b.now), Commands: [][]byte{encoded}, Results: results, Stopping: b.Context()})
	}
	b.now = b.state().time
	outcome, _ := results[0].(*result)
	return outcome
}

func (b *bench) parse(text string) syntax.Statement {
	tree, err := syntax.Parse(text)
	if err != nil {
		b.Fatalf("%s: %v", text, err)
	}
	return tree
}

func (b *bench) define(text string) {
	changed, err := ddl.Apply(b.catalog, b.parse(text), ddl.Env{
		Keyspace: "k", Nodes: map[string]int{"dc": 1}, NewUUID: uuid.New(), ViewFilter: plan.ViewFilter,
	})
	b.must(err)
	install := &peerpb.InstallTables{FromVersion: uint64(b.catalog.Version), ToVersion: uint64(changed.Catalog.Version)}
	delta := schema.Diff(b.catalog, changed.Catalog)
	for _, table := range delta.Tables {
		encoded, err := json.Marshal(table)
		b.must(err)
		install.Tables = append(install.Tables, encoded)
	}
	for _, name := range delta.DroppedTables {
		install.Dropped = append(install.Dropped, uint32(b.catalog.Table(name.Keyspace, name.Name).ID))
	}
	b.catalog = changed.Catalog
	b.apply(command.New(command.InstallTables, install))
}

func (b *bench) bind(text string) []partition.Mutation {
	find := func(name syntax.Name) (*schema.Table, error) { return b.catalog.Table("k", name.Name), nil }
	var write *plan.Write
	var err error
	switch tree := b.parse(text).(type) {
	case *syntax.Batch:
		write, err = plan.NewBatch(b.catalog, find, tree)
	case syntax.Modifier:
		write, err = plan.NewWrite(b.catalog, find, tree)
	}
	if err != nil {
		b.Fatalf("%s: %v", text, err)
	}
	var bound plan.BoundWrite
	b.must(write.Bind(&bound, partition.Quorum, partition.NoTimestamp, func(int) [][]byte { return nil }))
	return bound.Mutations
}

func (b *bench) write(text string) *result {
	encoded := command.AppendHeader(nil, command.Header{})
	for _, m := range b.bind(text) {
		encoded = partition.AppendMutation(encoded, &m)
	}
	return b.apply(encoded)
}

func (b *bench) deliver(items ...*peerpb.OutboxItem) {
	encoded := command.NewDeliver(0, 0)
	for _, item := range items {
		encoded = command.AppendDeliver(encoded, partition.Micros(item.Time), item.Mutation)
	}
	if outcome := b.apply(encoded); outcome != nil && outcome.status != link.OK {
		b.Fatalf("a delivery came to %v", outcome)
	}
}

// workAtRandom delivers one batch or makes one step, and reports whether there was any.
func (b *bench) workAtRandom() bool {
	batches, works := slices.Sorted(maps.Keys(b.state().outbox.batches)), slices.Sorted(maps.Keys(b.state().viewWork))
	switch {
	case len(works) > 0 && (len(batches) == 0 || b.random.IntN(4) == 0):
		b.apply(command.NewViewStep(works[b.random.IntN(len(works))]))
	case len(batches) > 0:
		batch := b.state().outbox.batches[batches[b.random.IntN(len(batches))]]
		b.deliver(batch.Items...)
		b.sent = append(b.sent, batch.Items...)
		b.apply(command.New(command.Tidy, &peerpb.Tidy{Delivered: []int64{batch.Time}}))
	default:
		return false
	}
	return true
}

func (b *bench) settle() {
	for b.workAtRandom() {
	}
}

// shownRow has each column's value as CQL, and under other keys the write times and TTLs. Null is left out.
type shownRow map[string]string

func (b *bench) scan(table *schema.Table) (rows []shownRow) {
	var names []string
	read := partition.Read{Table: partition.Ref(table), Span: token.Ring, Slices: []partition.Slice{{}}}
	for _, column := range table.Columns {
		for _, kind := range []partition.OutputKind{partition.Value, partition.WriteTime, partition.TTL} {
			if kind == partition.Value || !column.IsPrimaryKey() {
				read.Outputs = append(read.Outputs, partition.Output{Kind: kind, Column: column.ID})
				names = append(names, column.Name+[]string{"", ".time", ".ttl"}[kind])
			}
		}
	}
	for more := true; more; more = read.After != nil {
		page, err := b.replicas[0].rows.Read(table, &read, b.now, nil)
		b.must(err)
		for values := range page.All(len(names)) {
			row := shownRow{}
			for i, value := range values {
				if column := table.Column(names[i]); value != nil && column != nil {
					row[names[i]] = column.Type.Literal(value)
				} else if value != nil {
					row[names[i]] = fmt.Sprintf("%x", value)
				}
			}
			rows = append(rows, row)
		}
		read.After = page.Next
	}
	return rows
}

// naiveView is a definition, and which rows it should have.
type naiveView struct {
	definition string
	has        func(shownRow) bool
}

const notNull = " WHERE p IS NOT NULL AND c IS NOT NULL AND d IS NOT NULL "

var naiveViews = map[string]naiveView{
	"by_a": {"* FROM t" + notNull + "AND a IS NOT NULL PRIMARY KEY (a, p, c, d)", func(r shownRow) bool { return r["a"] != "" }},
	"by_x": {"p, c, d, x, a FROM t" + notNull + "AND x IS NOT NULL PRIMARY KEY (p, x, c, d)", func(r shownRow) bool { return r["x"] != "" }},
	"by_c": {"p, c, d, x, l FROM t" + notNull + "PRIMARY KEY ((c, d), p)", func(shownRow) bool { return true }},
	"keys": {"p, c, d FROM t WHERE p IN (0, 2) AND c >= 2 AND c < 6 AND d = 1 PRIMARY KEY (d, c, p)", func(r shownRow) bool {
		return r["p"] != "1" && r["c"] >= "2" && r["c"] < "6" && r["d"] == "1"
	}},
}

// compare requires each view to show what a filtered scan of its table does.
func (b *bench) compare() {
	b.Helper()
	base := b.catalog.Table("k", "t")
	for _, view := range b.catalog.Keyspace("k").Views(base) {
		var want, got []string
		for _, row := range b.scan(base) {
			if naiveViews[view.Name].has(row) {
				maps.DeleteFunc(row, func(key, _ string) bool {
					name, detail, _ := strings.Cut(key, ".")
					return view.Column(name) == nil || detail != "" && view.Column(name).IsPrimaryKey()
				})
				want = append(want, fmt.Sprint(row))
			}
		}
		for _, row := range b.scan(view) {
			got = append(got, fmt.Sprint(row))
		}
		slices.Sort(want)
		if slices.Sort(got); !slices.Equal(got, want) {
			missing := slices.DeleteFunc(slices.Clone(want), func(row string) bool { return slices.Contains(got, row) })
			extra := slices.DeleteFunc(got, func(row string) bool { return slices.Contains(want, row) })
			b.Fatalf("at command %d, %s lacks\n%s\nand should not have\n%s", b.index, view.Name, strings.Join(missing, "\n"), strings.Join(extra, "\n"))
		}
	}
}

func (b *bench) compareReplicas() {
	hashes := map[string]bool{}
	for _, r := range b.replicas {
		r.rows.Begin()
		pinned := r.rows.Hash()
		r.rows.End()
		hash, err := pinned()
		b.must(err)
		outbox, err := (&peerpb.RangeState{Outbox: r.state.message().Outbox}).MarshalVT()
		b.must(err)
		hashes[fmt.Sprint(hash, string(outbox))] = true
	}
	if len(hashes) > 1 {
		b.Fatalf("at command %d, the replicas differ", b.index)
	}
}

func (b *bench) pick(choices ...string) string { return choices[b.random.IntN(len(choices))] }

// statement returns a write to the partition p, whose timestamp may lie a little behind those of others.
func (b *bench) statement(p int, conditional bool) string {
	n := b.random.IntN
	c, d, timestamp := n(8), n(2), fmt.Sprintf("TIMESTAMP %d", b.now-partition.Micros(n(2)*n(4_000_000)))
	using, deleteUsing, condition := fmt.Sprintf("USING TTL %d AND %s", n(2)*n(6), timestamp), "USING "+timestamp, ""
	if conditional {
		using, deleteUsing, condition = "", "", b.pick(" IF EXISTS", " IF a = 'one'", " IF x = null")
	}
	a, x := b.pick("'one'", "'two'", "''", "null"), b.pick("1.0", "1.00", "2", "null")
	row := fmt.Sprintf("WHERE p = %d AND c = %d AND d = %d%s", p, c, d, condition)
	switch choice := n(20); {
	case choice < 8 && !conditional:
		return fmt.Sprintf("INSERT INTO t (p, c, d, a, x) VALUES (%d, %d, %d, %s, %s) %s", p, c, d, a, x, using)
	case choice < 16:
		return fmt.Sprintf("UPDATE t %s SET %s %s", using, b.pick("a = "+a, "x = "+x, "other = "+x, "s = s + {1, 2}", "s = s - {1}", "s = {3}",
			"l = l + [4]", "l = [5] + l", "l = []"), row)
	case choice < 18 || conditional:
		return fmt.Sprintf("DELETE %s FROM t %s %s", b.pick("", "a", "other", "x, s, l"), deleteUsing, row)
	}
	return fmt.Sprintf("DELETE FROM t %s WHERE p = %d%s", deleteUsing, p, b.pick("", fmt.Sprint(" AND c = ", c), fmt.Sprint(" AND c > ", c), fmt.Sprint(" AND c <= ", c)))
}

func (b *bench) actAtRandom() {
	n, r := b.random.IntN, b.replicas[b.random.IntN(len(b.replicas))]
	switch choice := n(200); {
	case choice < 80:
		b.write(b.statement(n(3), n(10) == 0))
	case choice < 100:
		b.write(fmt.Sprintf("BEGIN BATCH %s; %s; %s; APPLY BATCH", b.statement(0, false), b.statement(0, false), b.statement(n(3), false)))
	case choice < 110: // parts of other ranges' logged batches
		var items []*peerpb.OutboxItem
		for _, m := range slices.Concat(b.bind(b.statement(1, false)), b.bind(b.statement(1, false))) {
			items = append(items, &peerpb.OutboxItem{Time: int64(b.now) - int64(n(3_000_000)), Mutation: partition.AppendMutation(nil, &m)})
		}
		b.deliver(items...)
	case choice < 175:
		b.workAtRandom()
	case choice < 188 && len(b.sent) > 0:
		b.deliver(b.sent[n(len(b.sent))])
	case choice < 192:
		b.now += partition.Micros(n(2_000_000))
	case choice < 197:
		b.must(r.Flush())
	case choice < 198:
		b.must(r.Flush())
		b.must(r.Close())
		b.must(r.open())
	default:
		name := b.pick(slices.Sorted(maps.Keys(naiveViews))...)
		if b.catalog.Table("k", name) == nil {
			b.define("CREATE MATERIALIZED VIEW " + name + " AS SELECT " + naiveViews[name].definition)
		} else if n(4) == 0 {
			b.define("DROP MATERIALIZED VIEW " + name)
		}
	}
}

// TestViewsAgainstNaiveModel delivers items late, out of order and twice, among the steps of builds and of
// deletes that outlast the table's grace, on two replicas that flush and merge at different times.
func TestViewsAgainstNaiveModel(t *testing.T) {
	defer func(rows int) { stepRows = rows }(stepRows)
	stepRows = 3
	for seed := range *viewSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			b := newBench(t, seed, 2)
			b.define(`CREATE TABLE t (p int, c int, d int, a text, x decimal, other decimal, s set<int>, l list<int>, PRIMARY KEY (p, c, d))
				WITH CLUSTERING ORDER BY (c DESC, d ASC) AND gc_grace_seconds = 1`)
			for round := range 30 {
				for range 80 {
					b.actAtRandom()
				}
				if b.compareReplicas(); round == 15 {
					b.define("ALTER TABLE t ADD added int")
				}
				b.settle()
				b.compare()
			}
		})
	}
}

func newBenchWithView(t *testing.T) *bench {
	b := newBench(t, 0, 1)
	b.define("CREATE TABLE t (p int, c int, d int, a text, l list<text>, PRIMARY KEY (p, c, d))")
	b.define("CREATE MATERIALIZED VIEW by_a AS SELECT " + naiveViews["by_a"].definition)
	return b
}

func TestALargeDeleteGoesInSteps(t *testing.T) {
	b := newBenchWithView(t)
	for c := range 3 * stepRows {
		b.write(fmt.Sprintf("INSERT INTO t (p, c, d, a) VALUES (0, %d, 0, 'a')", c))
		b.settle()
	}
	outcome := b.write("DELETE FROM t WHERE p = 0")
	if left, owed := len(b.scan(b.catalog.Table("k", "t"))), len(b.state().outbox.batches[outcome.batch].Items); left != 0 || owed != stepRows {
		t.Errorf("the delete left %d rows and owes %d removals, want none and %d", left, owed, stepRows)
	}
	b.settle()
	b.compare()
}

func TestALargeRowGoesInParts(t *testing.T) {
	b := newBenchWithView(t)
	for range 4 {
		b.write(fmt.Sprintf("UPDATE t SET l = l + ['%s'] WHERE p = 0 AND c = 0 AND d = 0", strings.Repeat("l", 600<<10)))
	}
	outcome := b.write("UPDATE t SET a = 'a' WHERE p = 0 AND c = 0 AND d = 0")
	parts := b.state().outbox.batches[outcome.batch].Items
	if len(parts) != 4 {
		t.Fatalf("the row goes in %d parts, want 4", len(parts))
	}
	for _, part := range slices.Backward(parts) {
		b.deliver(part)
	}
	b.compare()
}

func TestAKeyTooLongForAViewIsRefused(t *testing.T) {
	b := newBenchWithView(t)
	insert := func(length int) *result {
		return b.write(fmt.Sprintf("INSERT INTO t (p, c, d, a) VALUES (0, %d, 0, '%s')", length, strings.Repeat("a", length)))
	}
	if outcome := insert(partition.MaxKeyBytes + 1); outcome.status != link.Refused || !strings.Contains(string(outcome.payload), "k.by_a") {
		t.Errorf("got %v %q", outcome.status, outcome.payload)
	}
	insert(partition.MaxKeyBytes)
	b.settle()
	if b.compare(); len(b.scan(b.catalog.Table("k", "by_a"))) != 1 {
		t.Error("the longest key that fits is not in the view")
	}
}

func TestAFullOutboxRefusesOnlyClients(t *testing.T) {
	b := newBenchWithView(t)
	insert := fmt.Sprintf("INSERT INTO t (p, c, d, a, l) VALUES (0, 0, 0, 'a', ['%s'])", strings.Repeat("l", maxOutboxBytes/4))
	for range 4 {
		b.write(insert)
	}
	const small = "INSERT INTO t (p, c, d, a) VALUES (1, 0, 0, 'a')"
	if outcome := b.write(small); outcome != busyResult {
		t.Errorf("a client's write came to %v", outcome)
	}
	b.deliver(&peerpb.OutboxItem{Time: int64(b.now), Mutation: partition.AppendMutation(nil, &b.bind(small)[0])})
	b.settle()
	if b.compare(); len(b.scan(b.catalog.Table("k", "by_a"))) != 2 {
		t.Error("the delivered row is not in the view")
	}
}
