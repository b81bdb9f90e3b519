package cluster

import (
	"fmt"
	"slices"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/cql/schema"
	"flotilla/cql/types"
	"flotilla/storage"
	"flotilla/tests/harness"
)

const (
	createOrders = `CREATE TABLE shop.orders (shop int, id int, buyer int, PRIMARY KEY (shop, id))`
	createView   = `CREATE MATERIALIZED VIEW shop.by_buyer AS SELECT * FROM shop.orders
		WHERE shop IS NOT NULL AND id IS NOT NULL AND buyer IS NOT NULL PRIMARY KEY (buyer, shop, id)`
)

// startShop returns a session on a table of shops × orders rows.
func startShop(t testing.TB, c *harness.Cluster, shops, orders int) *gocql.Session {
	session := harness.Connect(t, c.Addresses()...)
	harness.Exec(t, session, `CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}`, createOrders)
	ids := make([]int, orders)
	for id := range ids {
		ids[id] = id
	}
	for shop := range shops {
		for some := range slices.Chunk(ids, 1000) {
			if err := session.Query(`UPDATE shop.orders SET buyer = ? WHERE shop = ? AND id IN ?`, some[0], shop, some).Exec(); err != nil {
				t.Fatal(err)
			}
		}
	}
	return session
}

func expectCount(session *gocql.Session, from string, want int) error {
	var count int
	if err := session.Query("SELECT count(*) FROM " + from).Scan(&count); err != nil || count == want {
		return err
	}
	return fmt.Errorf("%s has %d rows, want %d", from, count, want)
}

func TestViewWorkSurvivesASplitAndACrash(t *testing.T) {
	t.Parallel()
	const shops, orders = 3, 40_000
	c := harness.Start(t, harness.Options{Nodes: 3})
	session := startShop(t, c, shops, orders)
	// The shop's partition, and the work on it, go to a new range.
	splitAndRestart := func(shop int32) {
		c.Nodes[0].Prints("", "split", fmt.Sprint("--token=", token.Of(types.EncodeInt(shop))))
		c.Restart()
		session = harness.Connect(t, c.Addresses()...)
	}
	go session.Query(createView).Exec() //nolint:errcheck // the crash may come before its answer
	harness.Eventually(t, func() error { return expectCount(session, "system_schema.views", 1) })
	splitAndRestart(1)
	harness.Eventually(t, func() error {
		return expectCount(session, "system_distributed.view_build_status WHERE status = 'SUCCESS' ALLOW FILTERING", len(c.Nodes))
	})
	must(t, expectCount(session, "shop.by_buyer", shops*orders))
	harness.Eventually(t, func() error { return expectCount(session, "system.built_views", 1) })

	harness.Exec(t, session, `DELETE FROM shop.orders WHERE shop = 0`, `INSERT INTO shop.orders (shop, id, buyer) VALUES (0, 39999, 39000)`)
	splitAndRestart(0)
	const left = (shops-1)*orders + 1
	must(t, expectCount(session, "shop.orders", left))
	harness.Eventually(t, func() error { return expectCount(session, "shop.by_buyer", left) })
	awaitEqual(t, c.Nodes[0])
}

func TestVerifyComparesAViewWithItsTable(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 1})
	session, node := startShop(t, c, 40, 5), c.Nodes[0]
	harness.Exec(t, session, createView)
	node.AwaitPrints(`^View shop.by_buyer equals its table, with 200 rows`, "verify")

	c.Flush()
	node.Prints("Table: by_buyer", "tablestats", "shop.by_buyer")
	node.Kill()
	// The view is the newest table, and its few partitions may be in any of the ranges.
	var newest schema.TableID
	ranges := []int{2, 3, 4, 5}
	for _, id := range ranges {
		forge(t, node, id, func(rows *storage.Range, _ *peerpb.RangeState) {
			for table := range rows.Estimates() {
				newest = max(newest, table)
			}
		})
	}
	for _, id := range ranges {
		forge(t, node, id, func(rows *storage.Range, _ *peerpb.RangeState) { rows.DropTable(newest) })
	}
	node.Start()
	node.Refuses(`^View shop.by_buyer: the view differs from its table: it lacks a row`, "verify")
}

// BenchmarkViewWork builds a view of one partition of a million rows, and deletes that partition. Meanwhile one
// client writes to the same partition, whose range does the work.
func BenchmarkViewWork(b *testing.B) {
	const orders = 1_000_000
	c := harness.Start(b, harness.Options{Nodes: 3})
	session := startShop(b, c, 1, orders)
	measure := func(name, statement string, done func(took time.Duration) bool) {
		began := time.Now()
		harness.Exec(b, session, statement)
		answered := time.Since(began)
		var writes []time.Duration
		for len(writes)%50 != 0 || len(writes) == 0 || !done(time.Since(began)) {
			sent := time.Now()
			harness.Exec(b, session, `INSERT INTO shop.orders (shop, id, buyer) VALUES (0, -1, -1)`)
			writes = append(writes, time.Since(sent))
		}
		slices.Sort(writes)
		b.Logf("%s: answered in %v, done in %v; writes meanwhile: p50 %v, p99 %v, longest %v", name, answered, time.Since(began),
			writes[len(writes)/2], writes[len(writes)*99/100], writes[len(writes)-1])
	}
	measure("rest", `SELECT * FROM system.local`, func(took time.Duration) bool { return took > 2*time.Second })
	measure("build", createView, func(time.Duration) bool { return expectCount(session, "system.built_views", 1) == nil })
	began := time.Now()
	c.Nodes[0].Prints(fmt.Sprintf("equals its table, with %d rows", orders+1), "verify")
	b.Logf("verify: %v", time.Since(began))
	last := fmt.Sprintf("shop.by_buyer WHERE buyer = %d AND shop = 0 AND id = %d", orders-1000, orders-1)
	measure("delete", `DELETE FROM shop.orders WHERE shop = 0`, func(time.Duration) bool { return expectCount(session, last, 0) == nil })
	harness.Eventually(b, func() error { return expectCount(session, "shop.by_buyer", 1) })
}
