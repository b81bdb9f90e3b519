package storage

import (
	"bytes"
	"fmt"

	"flotilla/cql/schema"
	"flotilla/storage/row"
)

// VectorStats describes a vector index in one range.
type VectorStats struct {
	// Vectors counts those in pieces, live or not.
	Vectors, Bytes int64
	// UncoveredBytes is how much of the table's runs waits for a piece.
	UncoveredBytes int64
}

// VectorStats describes a vector index.
func (r *Range) VectorStats(table schema.TableID, index *schema.Index) (stats VectorStats) {
	edition, subject := r.view.Load().edition, subjectOf(index)
	for _, p := range edition.Pieces {
		if p.Run.Table == table && p.Subject == subject {
			stats.Vectors, stats.Bytes = stats.Vectors+int64(p.Vectors), stats.Bytes+int64(p.Bytes)
		}
	}
	for _, source := range edition.Trees[table].Runs {
		stats.UncoveredBytes += uncoveredBytes(edition, source, subject)
	}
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
				first = append(bytes.Clone(p.Last), 0)
			}
		}
	}
	return nil
}
