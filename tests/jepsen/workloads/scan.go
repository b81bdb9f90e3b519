package workloads

import (
	"fmt"
	"math"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/tests/jepsen/checkers"
	"flotilla/tests/jepsen/history"
)

// scan spreads each set over several ranges, and reads it by paging through the whole table. So ranges split and move
// between the pages, and a row that is skipped or met twice shows.
func scan() Workload {
	const partitionsPerSet, mostPages = 7, 12
	k := &keys{writesPerKey: 20}
	read := func(c *Client, key int) bool {
		pageSize := 1 + int(k.writes.Load())/(1+c.Rand.IntN(mostPages))
		return c.read(key, func(level gocql.Consistency) (elements []int64, err error) {
			if level == gocql.Serial { // which reads only one partition
				level = gocql.Quorum
			}
			err = c.cql(func(s *gocql.Session) error {
				rows := s.Query(`SELECT token(k, part), k, element FROM jepsen.scans`).Consistency(level).PageSize(pageSize).Iter()
				var token, set, element int64
				for lastToken, lastElement := int64(math.MinInt64), int64(0); rows.Scan(&token, &set, &element); lastToken, lastElement = token, element {
					if token < lastToken || token == lastToken && element <= lastElement {
						return fmt.Errorf("%w: row %d of token %d follows row %d of token %d", ErrUnexpected, element, token, lastElement, lastToken)
					}
					if set == int64(key) {
						elements = append(elements, element)
					}
				}
				return rows.Close()
			})
			return elements, err
		})
	}
	write := func(c *Client, key int, n int64) {
		c.write(history.Add, key, []int64{n}, `INSERT INTO jepsen.scans (k, part, element) VALUES (?, ?, ?)`, key, n%partitionsPerSet, n)
	}
	return Workload{
		Name: "scan", Schema: []string{`CREATE TABLE IF NOT EXISTS jepsen.scans (k int, part int, element bigint, PRIMARY KEY ((k, part), element))`},
		PerSecond: 12, Step: mix(k, read, write), Final: read, Check: checkers.Set,
	}
}
