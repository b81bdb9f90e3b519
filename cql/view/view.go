// Package view derives a materialized view's rows from those of its table. Each stands for one base row, and is
// always written whole, as an image or a removal that carries a version. The higher version wins, so they may
// arrive in any order, and twice. Reading the base rows and delivering the results is left to node.
package view

import (
	"encoding/json"
	"slices"

	"flotilla/api/token"
	"flotilla/cql/eval"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
)

// View is a view with its table. It never changes.
type View struct {
	Table, Base *schema.Table
	// added is the column in the view's primary key that is not in the table's, or nil.
	added  *schema.Column
	filter partition.Filter
}

// New returns the view that table describes.
func New(table, base *schema.Table) (*View, error) {
	v := &View{Table: table, Base: base}
	for _, column := range slices.Concat(table.PartitionKey, table.Clustering) {
		if !base.ColumnByID(column.ID).IsPrimaryKey() {
			v.added = column
		}
	}
	if len(table.View.Filter) == 0 {
		return v, nil
	}
	return v, json.Unmarshal(table.View.Filter, &v.filter)
}

// Values holds some of a row's values by column id, which a view shares with its table.
type Values [][]byte

// Admits reports whether a base row belongs in the view, given the values of the view's primary key.
func (v *View) Admits(values Values, baseClustering []byte) bool {
	if v.added != nil && values[v.added.ID] == nil {
		return false
	}
	for _, p := range v.filter.Predicates {
		if !eval.Matches(v.Base.ColumnByID(p.Column).Type, values[p.Column], p.Operator, p.Values) {
			return false
		}
	}
	return len(v.filter.Slices) == 0 || slices.ContainsFunc(v.filter.Slices, func(s partition.Slice) bool { return s.Contains(baseClustering) })
}

// Ignores reports whether the view stays as it is after a mutation of its table, whatever the rows hold.
func (v *View) Ignores(m *partition.Mutation) bool {
	isCopied := func(edit partition.Edit) bool { return v.Table.ColumnByID(edit.Column) != nil }
	for i := range m.Changes {
		switch change := &m.Changes[i]; change.Kind {
		case partition.UpdateStatic:
		case partition.Insert, partition.Update:
			// Without an added column, any cell may be the one that keeps the row alive.
			if v.added == nil || slices.ContainsFunc(change.Edits, isCopied) {
				return false
			}
		default:
			return false
		}
	}
	return true
}

// Place is where a row lies in a table or a view. It reuses its memory.
type Place struct {
	Token                  token.Token
	Key, Clustering, Exact []byte

	parts [][]byte
}

// Find sets p to the place of the row that has these key values. It refuses a key that is too long.
func (p *Place) Find(table *schema.Table, values Values) (err error) {
	if key := p.pick(table.PartitionKey, values); len(key) == 1 && key[0] != nil && len(key[0]) == 0 {
		p.Key = []byte{} // which a table would refuse
	} else if p.Key, err = partition.AppendKey(p.Key[:0], table, key); err != nil {
		return err
	}
	p.Token = token.Stored(p.Key)
	clustering := p.pick(table.Clustering, values)
	if err := partition.CheckClustering(table, clustering); err != nil {
		return err
	}
	p.Clustering, p.Exact = partition.AppendClustering(p.Clustering[:0], table, clustering), partition.Exact(table, clustering)
	return nil
}

func (p *Place) pick(columns []*schema.Column, values Values) [][]byte {
	p.parts = p.parts[:0]
	for _, column := range columns {
		p.parts = append(p.parts, values[column.ID])
	}
	return p.parts
}
