package verbs

import (
	"math/rand/v2"
	"testing"

	pb "flotilla/api/flotillav1"
	"flotilla/tests/harness"
)

func TestSplitAndCompact(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 1})
	node, session := c.Nodes[0], harness.Connect(t, c.Nodes[0].Address)
	harness.Exec(t, session, shop...)

	node.Prints(`^Splitting range 2\n(.*\n)*Range 6 took the tokens \(-9223372036854775808, -6917529027641081857\] from range 2.\nThe ring has 5 ranges.$`, "split", "2")
	var split pb.SplitResponse
	if node.JSON(&split, "split", "--token", "-5,77"); len(split.Made) != 2 || split.Made[1].EndToken != 77 || split.Ranges != 7 {
		t.Errorf("split: %v", &split)
	}
	node.Prints(`^The ring has 7 ranges.$`, "split", "--token=77")
	node.Prints(`^\d+ +77 `, "ranges")
	node.Prints(`^The ring has 8 ranges.$`, "split", "--token=78")
	node.Refuses(`range 9 holds just one token`, "split", "9")
	node.Refuses(`there is no range 99`, "split", "99")
	node.Refuses(`"shop" is not a range's number`, "split", "shop")
	node.Refuses(`no range can end at token`, "split", "--token=-9223372036854775808")
	node.Refuses(`name a range to split`, "split")
	node.Refuses(`give at least 1.0 MiB, with its unit`, "serve", "--split-size", "512")

	// Too few rows are overwritten for the node to do this by itself.
	harness.Exec(t, session, `CREATE TABLE shop.photos (k int PRIMARY KEY, v blob)`)
	photo, random := make([]byte, 20<<10), rand.NewChaCha8([32]byte{})
	for _, rows := range []int{1000, 300} {
		for k := range rows {
			_, _ = random.Read(photo)
			if err := session.Query(`INSERT INTO shop.photos (k, v) VALUES (?, ?)`, k, photo).Exec(); err != nil {
				t.Fatal(err)
			}
		}
		c.Flush()
	}
	var compacted pb.CompactResponse
	if node.JSON(&compacted, "compact", "shop", "photos"); compacted.Ranges != 8 || compacted.BytesAfter > compacted.BytesBefore-3<<20 {
		t.Errorf("compact: %v", &compacted)
	}
	node.Prints(`^Compacting ranges: 0 of 8 (.*\n)*Compacted 8 ranges from [\d.]+ MiB to [\d.]+ MiB.$`, "compact", "-s")
	node.Prints(`^Compacted 2 ranges`, "compact", "--start-token=77", "--end-token=78", "shop")
	node.Prints(`^Compacted 1 range from`, "compact", "--partition=5", "shop", "photos")
	node.Refuses(`table "nothing" does not exist`, "compact", "shop", "nothing")
	node.Refuses(`no SSTable files`, "compact", "--user-defined", "nb-1-big-Data.db")
	var count int
	if err := session.Query(`SELECT count(*) FROM shop.photos`).Scan(&count); err != nil || count != 1000 {
		t.Errorf("%d rows are left: %v", count, err)
	}
}
