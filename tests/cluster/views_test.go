package cluster

import (
	"fmt"
	"strings"
	"testing"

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
func startShop(t *testing.T, c *harness.Cluster, shops, orders int) *gocql.Session {
	session := harness.Connect(t, c.Addresses()...)
	harness.Exec(t, session, `CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}`, createOrders)
	ids := make([]int, orders)
	for id := range ids {
		ids[id] = id
	}
	for shop := range shops {
		must(t, session.Query(`UPDATE shop.orders SET buyer = ? WHERE shop = ? AND id IN ?`, shop, shop, ids).Exec())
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

	harness.Exec(t, session, `DELETE FROM shop.orders WHERE shop = 0`, `INSERT INTO shop.orders (shop, id, buyer) VALUES (0, 39999, 0)`)
	splitAndRestart(0)
	const left = (shops-1)*orders + 1
	must(t, expectCount(session, "shop.orders", left))
	harness.Eventually(t, func() error { return expectCount(session, "shop.by_buyer", left) })
	awaitEqual(t, c.Nodes[0])
}

func TestVerifyComparesAViewWithItsTable(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 1})
	session, node := startShop(t, c, 40, 5), c.Nodes[0]
	harness.Exec(t, session, createView)
	harness.Eventually(t, func() error {
		if output, err := node.Run("verify"); err != nil || !strings.Contains(output, "View shop.by_buyer equals its table, with 200 rows.") {
			return fmt.Errorf("%w: %s", err, output)
		}
		return nil
	})

	c.Flush()
	node.Prints("Table: by_buyer", "tablestats", "shop.by_buyer")
	node.Kill()
	forge(t, node, 2, func(rows *storage.Range, _ *peerpb.RangeState) {
		var newest schema.TableID
		for table := range rows.Estimates() {
			newest = max(newest, table)
		}
		rows.DropTable(newest)
	})
	node.Start()
	if output, err := node.Run("verify"); err == nil || !strings.Contains(output, "View shop.by_buyer: the view differs from its table: it lacks a row") {
		t.Errorf("%v: %s", err, output)
	}
}
