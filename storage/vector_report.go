package storage

import (
	"fmt"

	"flotilla/cql/schema"
	"flotilla/storage/file"
	"flotilla/storage/row"
)

func vectorStats(edition *file.Edition, table schema.TableID, subject file.Subject) (stats IndexStats) {
	for _, p := range edition.Pieces {
		if p.Run.Table == table && p.Subject == subject {
			stats.Runs++
			stats.StoredBytes, stats.LargestRunBytes = stats.StoredBytes+int64(p.Bytes), max(stats.LargestRunBytes, int64(p.Bytes))
		}
	}
	var left int64
	for _, source := range edition.Trees[table].Runs {
		left += uncoveredBytes(edition, source, subject)
	}
	stats.Built = left <= maxUncoveredBytes
	return stats
}

// checkPieces returns an error unless each of a table's pieces has every vector in its stretch that is live at now.
func checkPieces(table *schema.Table, s *sources, now row.Seconds) error {
	if table == nil {
		return nil
	}
	for _, index := range table.Indexes {
		var column vectorColumn
		column.reset(table, subjectOf(index), now)
		for _, source := range s.runs {
			first := source.Start()
			for _, p := range s.edition.Pieces {
				if p.Run != source.ID || p.Subject != column.Subject {
					continue
				}
				if err := p.Index(s.edition).Audit(column.vectors(s.edition, source, first, p.Last)); err != nil {
					return fmt.Errorf("the index %s differs from %s: %w: drop it and create it again", index.Name, table, err)
				}
				first = keyAfter(p.Last)
			}
		}
	}
	return nil
}
