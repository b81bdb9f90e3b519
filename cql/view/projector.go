package view

import (
	"iter"
	"slices"

	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
)

const (
	// A row grows without limit through many writes, and a command may not. So a large image goes in parts.
	partBytes = 1 << 20
	// What a cell adds to a part beside its path and value, at most.
	cellOverheadBytes = 48
	// A view's key made from fewer bytes than this cannot be too long, however they are encoded.
	shortKeyBytes = 4 << 10
)

// Projector turns base rows into a view's mutations. What it returns borrows its memory and the row's, until
// its next call. Its zero value is ready.
type Projector struct {
	Place

	values   Values
	keyParts [][]byte
	decoder  partition.ClusteringDecoder
	mutation partition.Mutation
}

// Locate sets the Place of a base row in v, and reports whether it has one. A row that is nil has none, nor has
// one whose key there would be too long.
func (p *Projector) Locate(v *View, key []byte, row *partition.Row) bool {
	found, _ := p.locate(v, key, row)
	return found
}

func (p *Projector) locate(v *View, key []byte, row *partition.Row) (bool, error) {
	if row == nil {
		return false, nil
	}
	base := v.Base
	p.values = slices.Grow(p.values[:0], int(base.NextColumnID))[:base.NextColumnID]
	p.keyParts = partition.SplitKey(p.keyParts[:0], base, key)
	for i, value := range p.keyParts {
		p.values[base.PartitionKey[i].ID] = value
	}
	clustering, err := p.decoder.Split(base, row.Clustering, row.Exact)
	if err != nil || len(clustering) < len(base.Clustering) {
		return false, err
	}
	for i, value := range clustering {
		if value == nil { // an empty value, decoded into no memory
			value = []byte{}
		}
		p.values[base.Clustering[i].ID] = value
	}
	if v.added != nil {
		p.values[v.added.ID] = cellOf(row, v.added.ID).Value
	}
	if !v.Admits(p.values, row.Clustering) {
		return false, nil
	}
	err = p.Find(v.Table, p.values)
	return err == nil, err
}

func cellOf(row *partition.Row, column schema.ColumnID) partition.Cell {
	for i := range row.Cells {
		if row.Cells[i].Column == column {
			return row.Cells[i]
		}
	}
	return partition.Cell{}
}

// Check refuses, as Invalid, a mutation of the base table that would give a row too long a key in v.
func (p *Projector) Check(v *View, m *partition.Mutation) error {
	for i := range m.Changes {
		change := &m.Changes[i]
		if change.Kind != partition.Insert && change.Kind != partition.Update {
			continue
		}
		var added partition.Cell
		for _, edit := range change.Edits {
			if v.added != nil && edit.Column == v.added.ID && edit.Op == partition.Set && len(edit.Value) >= len(added.Value) {
				added.Column, added.Value = edit.Column, edit.Value
			}
		}
		if len(m.Key)+len(change.Clustering)+len(change.Exact)+len(added.Value) < shortKeyBytes {
			continue
		}
		row := partition.Row{Clustering: change.Clustering, Exact: change.Exact, Cells: []partition.Cell{added}}
		if _, err := p.locate(v, m.Key, &row); err != nil {
			return cqlerr.Invalidf("The row does not fit the primary key of materialized view %s: %s", v.Table, cqlerr.From(err).Message)
		}
	}
	return nil
}

// Removal returns what removes the view's row at the Place, as of the time with which it is applied.
func (p *Projector) Removal(v *View) *partition.Mutation {
	p.begin(v)
	p.add(partition.DeleteRow)
	return &p.mutation
}

// Image yields what replaces the view's row at the Place with a copy of row, which is live at version. The
// parts must be applied as of that time.
func (p *Projector) Image(v *View, row *partition.Row, version partition.Micros) iter.Seq[*partition.Mutation] {
	return func(yield func(*partition.Mutation) bool) {
		rowExpires := v.expiry(row)
		p.begin(v)
		change := p.add(partition.Insert)
		change.ExpiresSeconds = rowExpires
		size, overwritten := 0, 0
		for i := range row.Cells {
			cell := &row.Cells[i]
			column := v.Table.ColumnByID(cell.Column)
			if column == nil || column.IsPrimaryKey() {
				continue
			}
			cellBytes := len(cell.Path) + len(cell.Value) + cellOverheadBytes
			if size > 0 && size+cellBytes > partBytes {
				if !yield(&p.mutation) {
					return
				}
				p.begin(v)
				change, size = nil, 0
			}
			expires, origin := copiedStamp(cell, rowExpires, version)
			if change == nil || change.ExpiresSeconds != expires || len(change.Edits) > 0 && change.Origin != origin {
				change = p.add(partition.Update)
				size += len(p.Clustering) + len(p.Exact)
			}
			change.ExpiresSeconds, change.Origin = expires, origin
			edit := partition.Edit{Op: partition.SetElement, Column: cell.Column, Path: cell.Path, Value: cell.Value}
			if !column.Type.MultiCell() {
				edit.Op, edit.Path = partition.Set, nil
				overwritten++
			} else if edit.Path == nil {
				edit.Path = []byte{}
			}
			change.Edits = append(change.Edits, edit)
			size += cellBytes
		}
		if overwritten < len(v.Table.Regular) {
			p.add(partition.DeleteRow).Timestamp = version - 1
		}
		yield(&p.mutation)
	}
}

// expiry returns when a base row leaves the view by itself, or 0.
func (v *View) expiry(row *partition.Row) (seconds int64) {
	if v.added != nil {
		return cellOf(row, v.added.ID).ExpiresSeconds
	}
	if row.Inserted {
		if seconds = row.InsertedExpiresSeconds; seconds == 0 {
			return 0
		}
	}
	for i := range row.Cells {
		if row.Cells[i].ExpiresSeconds == 0 {
			return 0
		}
		seconds = max(seconds, row.Cells[i].ExpiresSeconds)
	}
	return seconds
}

func copiedStamp(cell *partition.Cell, rowExpires int64, version partition.Micros) (expires int64, origin partition.Origin) {
	origin.Earlier = version - cell.Timestamp
	switch {
	case rowExpires == 0 || cell.ExpiresSeconds != 0 && cell.ExpiresSeconds <= rowExpires:
		return cell.ExpiresSeconds, origin
	case cell.ExpiresSeconds == 0:
		origin.OutlivesSeconds = partition.Never
	default:
		origin.OutlivesSeconds = cell.ExpiresSeconds - rowExpires
	}
	return rowExpires, origin
}

func (p *Projector) begin(v *View) {
	p.mutation = partition.Mutation{Table: partition.Ref(v.Table), Token: p.Token, Key: p.Key, Changes: p.mutation.Changes[:0]}
}

// add appends a change to the row at the Place, with the memory of an earlier one.
func (p *Projector) add(kind partition.ChangeKind) *partition.Change {
	changes := slices.Grow(p.mutation.Changes, 1)
	p.mutation.Changes = changes[:len(changes)+1]
	change := &p.mutation.Changes[len(changes)]
	*change = partition.Change{Kind: kind, Clustering: p.Clustering, Timestamp: partition.NoTimestamp, Edits: change.Edits[:0]}
	if kind != partition.DeleteRow {
		change.Exact = p.Exact
	}
	return change
}
