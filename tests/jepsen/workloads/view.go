package workloads

import (
	"slices"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/tests/jepsen/checkers"
	"flotilla/tests/jepsen/history"
)

// Few rows and owners, so that rows often leave a partition of the view and come back to it.
const (
	viewRows   = 4
	viewOwners = 3
)

// view moves rows between the partitions of a view, which lie in other ranges than their table's.
func view() Workload {
	const insert = `INSERT INTO jepsen.owned (k, id, owner, value) VALUES (?, ?, ?, ?)`
	readView := func(c *Client, level gocql.Consistency, key int) ([]int64, error) {
		if level == gocql.Serial { // which reads only one partition
			level = gocql.Quorum
		}
		rows, err := c.numbers(level, `SELECT id, owner, value FROM jepsen.by_owner WHERE k = ? AND owner IN (0, 1, 2)`, key)
		return slices.Concat(slices.SortedFunc(slices.Chunk(rows, checkers.ViewRowWidth), slices.Compare)...), err
	}
	read := func(c *Client, key int) bool {
		return c.read(key, func(level gocql.Consistency) ([]int64, error) { return readView(c, level, key) })
	}
	write := func(c *Client, key int, n int64) {
		id, owner := c.Rand.Int64N(viewRows), c.Rand.Int64N(viewOwners)
		switch last := id + c.Rand.Int64N(2); {
		case c.chance(0.05):
			c.write(history.Delete, key, []int64{0, viewRows}, `DELETE FROM jepsen.owned WHERE k = ?`, key)
		case c.chance(0.15):
			c.write(history.Delete, key, []int64{id, last}, `DELETE FROM jepsen.owned WHERE k = ? AND id >= ? AND id <= ?`, key, id, last)
		case c.chance(0.25): // with a row that nobody reads, so that this one may come as another range's delivery
			c.write(history.Write, key, []int64{id, owner, n}, "BEGIN BATCH "+insert+"; "+insert+"; APPLY BATCH", -1-key, id, owner, n, key, id, owner, n)
		default:
			c.write(history.Write, key, []int64{id, owner, n}, insert, key, id, owner, n)
		}
	}
	// An outbox may still be on its way, so both are read until they agree.
	final := func(c *Client, key int) bool {
		equal := false
		c.do(history.Read, key, nil, func() ([]int64, error) {
			copied, err := readView(c, gocql.Quorum, key)
			if err != nil {
				return nil, err
			}
			rows, err := c.numbers(gocql.Quorum, `SELECT id, owner, value FROM jepsen.owned WHERE k = ?`, key)
			equal = err == nil && slices.Equal(copied, rows)
			return slices.Concat([]int64{int64(len(copied) / checkers.ViewRowWidth)}, copied, rows), err
		})
		return equal
	}
	return Workload{
		Name: "view",
		Schema: []string{
			`CREATE TABLE IF NOT EXISTS jepsen.owned (k int, id bigint, owner bigint, value bigint, PRIMARY KEY (k, id))`,
			`CREATE MATERIALIZED VIEW IF NOT EXISTS jepsen.by_owner AS SELECT * FROM jepsen.owned
				WHERE k IS NOT NULL AND id IS NOT NULL AND owner IS NOT NULL PRIMARY KEY ((k, owner), id)`,
		},
		PerSecond: 20, Step: mix(&keys{writesPerKey: 15}, read, write), Final: final, Check: checkers.View,
	}
}
