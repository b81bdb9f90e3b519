package schema

import (
	"encoding/json"
	"slices"
	"strings"

	"flotilla/cql/types"
)

// View makes a Table a materialized view of another in its keyspace.
//  1. Each of its columns has the id that it has in the base table.
//  2. Its primary key has all of the base table's, and at most one other column.
type View struct {
	Base TableID `json:"base"`
	// AllColumns stands for SELECT *, which takes in the columns that the base table gains.
	AllColumns bool       `json:"all_columns,omitempty"`
	Where      []Relation `json:"where"`
	// Filter is Where with its terms evaluated, as a partition.Filter. It is empty if Where has only IS NOT NULL.
	Filter json.RawMessage `json:"filter,omitempty"`
	// Built is set once the view has the rows that its base table had before. Each range that meets a view
	// without it starts to copy them.
	Built bool `json:"built,omitempty"`
}

// Relation is one part of a view's WHERE clause. Its columns go by id, so that they may be renamed.
type Relation struct {
	Columns []ColumnID `json:"columns"`
	InTuple bool       `json:"in_tuple,omitempty"`
	// Test is the operator and what follows it.
	Test string `json:"test"`
}

// WhereClause returns the clause as CQL.
func (v *View) WhereClause(base *Table) string {
	relations := make([]string, len(v.Where))
	for i, relation := range v.Where {
		names := make([]string, len(relation.Columns))
		for j, id := range relation.Columns {
			names[j] = types.QuoteName(base.ColumnByID(id).Name)
		}
		subject := strings.Join(names, ", ")
		if relation.InTuple {
			subject = "(" + subject + ")"
		}
		relations[i] = subject + " " + relation.Test
	}
	return strings.Join(relations, " AND ")
}

// IsView reports whether t is a materialized view. A nil table is none.
func (t *Table) IsView() bool { return t != nil && t.View != nil }

// Views returns the views of one of the keyspace's tables, sorted by name.
func (k *Keyspace) Views(base *Table) (views []*Table) {
	for _, t := range k.tables {
		if t.IsView() && t.View.Base == base.ID {
			views = append(views, t)
		}
	}
	slices.SortFunc(views, func(a, b *Table) int { return strings.Compare(a.Name, b.Name) })
	return views
}

// Base returns the table of which t is a view, or else t.
func (c *Catalog) Base(t *Table) *Table {
	if t.IsView() {
		return c.byID[t.View.Base]
	}
	return t
}

// MarkBuilt records that a view is built.
func (d *Delta) MarkBuilt(view *Table) {
	built, definition := *view, *view.View
	definition.Built = true
	built.View = &definition
	d.PutTable(built)
}
