package workloads

import (
	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/tests/jepsen/checkers"
	"flotilla/tests/jepsen/history"
)

// index writes as the workload deletes does, and reads by asking every range for the rows with a tag. Each row has
// its tag in an indexed column, and in a twin that is only filtered. Both kinds of read are in one history, which is
// linearizable only if the index always equals the scan. Now and then the index is dropped and built again.
func index() Workload {
	const (
		elements = 8
		create   = `CREATE INDEX IF NOT EXISTS by_tag ON jepsen.tagged (tag) USING 'sai'`
		byIndex  = `SELECT element FROM jepsen.tagged WHERE tag >= ? AND tag <= ? ALLOW FILTERING`
		byScan   = `SELECT element FROM jepsen.tagged WHERE twin >= ? AND twin <= ? ALLOW FILTERING`
		remove   = `DELETE FROM jepsen.tagged USING TIMESTAMP 2 WHERE k = ?`
	)
	read := func(c *Client, key int) bool {
		ask := func(statement string) bool {
			_, ok := c.do(history.Read, key, nil, func() ([]int64, error) { return c.numbers(gocql.Quorum, statement, key, key) })
			return ok
		}
		return ask(byIndex) && ask(byScan)
	}
	write := func(c *Client, key int, _ int64) {
		if c.chance(0.25) {
			key = c.Rand.IntN(key + 1) // its postings are in the file by now
		}
		if c.chance(0.01) { // an attempt that fails changes no answer, and the next one makes up for it
			_ = c.Exec(gocql.Quorum, `DROP INDEX IF EXISTS jepsen.by_tag`)
		}
		if c.chance(0.1) {
			_ = c.Exec(gocql.Quorum, create)
		}
		switch element, choice := c.Rand.Int64N(elements), c.Rand.IntN(50); {
		case choice < 4:
			c.write(history.Delete, key, []int64{element, element + 2}, remove+` AND element >= ? AND element <= ?`, key, element, element+2)
		case choice < 8:
			c.write(history.Delete, key, []int64{element, element}, remove+` AND element = ?`, key, element)
		case choice < 16:
			c.write(history.Delete, key, []int64{element, element},
				`UPDATE jepsen.tagged USING TIMESTAMP 2 SET tag = -1, twin = -1 WHERE k = ? AND element = ?`, key, element)
		default:
			c.write(history.Add, key, []int64{element},
				`INSERT INTO jepsen.tagged (k, element, tag, twin) VALUES (?, ?, ?, ?) USING TIMESTAMP 1`, key, element, key, key)
		}
	}
	return Workload{
		Name:      "index",
		Schema:    []string{`CREATE TABLE IF NOT EXISTS jepsen.tagged (k int, element bigint, tag int, twin int, PRIMARY KEY (k, element))`, create},
		PerSecond: 12, Step: mix(&keys{writesPerKey: linearizedWrites}, read, write), Final: read, Check: checkers.Deletes,
	}
}
