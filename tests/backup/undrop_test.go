package backup

import (
	"fmt"
	"testing"

	pb "flotilla/api/flotillav1"
	"flotilla/tests/harness"
)

func TestUndrop(t *testing.T) {
	const rows = 400
	cluster := harness.Start(t, harness.Options{Nodes: 3})
	node := cluster.Nodes[0]
	session := harness.Connect(t, node.Address)
	fill(t, session, "shop", rows)
	witness := t.TempDir()
	node.Prints(`^Backed up`, "backup", witness)
	node.Prints(`^Restored`, "restore", witness, "--as", "witness")

	harness.Exec(t, session, "DROP KEYSPACE shop")
	node.Prints(`^ID +Table +What +When +Kept until\n\d+ +shop.every +keyspace dropped +20\S+Z +20\S+Z$`, "undrop")
	node.Prints(``, "split", "--token=12345")
	node.Prints(``, "compact")
	cluster.Restart()
	session = harness.Connect(t, node.Address)
	cluster.Nodes[1].Prints(`^Brought back shop.Keys, shop.counts, shop.every, shop.nothing, shop.people\.$`, "undrop", "shop")
	compare(t, rows, node.Address, "witness", node.Address, "shop")
	wantDerived(t, session, "shop")
	node.Refuses(`no such keyspace or table was dropped or truncated`, "undrop", "shop")

	// A truncated table comes back unasked only while nothing was written since.
	harness.Exec(t, session, "TRUNCATE shop.people")
	node.Prints(`^Brought back shop.people\.$`, "undrop", "shop.people")
	wantDerived(t, session, "shop")
	harness.Exec(t, session, "TRUNCATE shop.people", "INSERT INTO shop.people (id, city) VALUES (3, 'Oslo')")
	node.Refuses(`shop.people exists and holds rows`, "undrop", "shop.people")
	node.Prints(`The shop.people that was there is replaced`, "undrop", "shop.people", "--replace")
	wantDerived(t, session, "shop")
	node.Prints(`^Brought back shop.later\.$`, "undrop", "shop.people", "--as", "shop.later")
	wantRows(t, session, "SELECT id FROM shop.later WHERE city = 'Oslo'", "3")

	// Its name and its types may have changed meanwhile.
	harness.Exec(t, session, "DROP TABLE shop.every", "CREATE TABLE shop.every (k int PRIMARY KEY)", "DROP TABLE shop.every",
		"ALTER TYPE shop.place RENAME height TO depth")
	list := new(pb.ListDroppedResponse)
	node.JSON(list, "undrop")
	if len(list.Tables) != 3 || list.Tables[1].Name != "every" || list.Tables[1].Reason != "dropped" {
		t.Fatalf("undrop --json: %v", list)
	}
	first := fmt.Sprint("--id=", list.Tables[1].Id)
	node.Refuses(`the type shop.place now has other fields`, "undrop", first)
	harness.Exec(t, session, "ALTER TYPE shop.place RENAME depth TO height", "ALTER TYPE shop.place ADD depth int")
	node.Prints(`^Brought back shop.every\.$`, "undrop", first)
	harness.Exec(t, session, "UPDATE shop.every SET trip.start = {depth: 4} WHERE k = 1 AND c = 1")
	wantRows(t, session, "SELECT count(*) FROM shop.every", fmt.Sprint(rows+2))

	node.Prints(`^Discarded the rows of 1 table for good\.$`, "undrop", "shop.every", "--discard")
	node.Refuses(`no such keyspace or table`, "undrop", "shop.every")
	node.Prints(`are equal`, "verify")
}

func TestDiscardFreesSpace(t *testing.T) {
	node := harness.Start(t, harness.Options{Nodes: 1}).Nodes[0]
	session := harness.Connect(t, node.Address)
	loadRandomRows(t, node, session, 20_000)
	harness.Exec(t, session, "DROP TABLE big.random")
	stored := func() (bytes int64) {
		node.Prints(``, "flush")
		ranges := new(pb.RangesResponse)
		node.JSON(ranges, "ranges")
		for _, r := range ranges.Ranges {
			bytes += r.DataBytes
		}
		return bytes
	}
	if kept := stored(); kept < 4e6 {
		t.Fatalf("the ranges keep %d bytes of the dropped table", kept)
	}
	node.Prints(`^Discarded`, "undrop", "big.random", "--discard")
	harness.Eventually(t, func() error {
		if left := stored(); left > 1e5 {
			return fmt.Errorf("the ranges still hold %d bytes", left)
		}
		return nil
	})
}
