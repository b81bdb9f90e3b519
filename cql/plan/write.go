package plan

import (
	"slices"

	"flotilla/cql/cqlerr"
	"flotilla/cql/expr"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

// Write is a planned INSERT, UPDATE, DELETE or BATCH.
type Write struct {
	Variables []expr.ColumnSpec
	// KeyVariables holds the index in Variables of each partition key column, if variables give them all.
	KeyVariables []int
	// ConstantBytes is the memory in computed constants, which a short text can make large.
	ConstantBytes int
	// Report shapes the answer of a write with conditions, and is nil for any other.
	Report *Report

	statements []*modification
	// batch is nil for a statement on its own.
	batch *batch
}

// batch is what BEGIN BATCH, or the protocol's message, adds to its statements.
type batch struct {
	kind      syntax.BatchKind
	timestamp *expr.Expr
}

// TableFinder returns the table that a statement names.
type TableFinder func(syntax.Name) (*schema.Table, error)

// NewWrite plans one INSERT, UPDATE or DELETE.
func NewWrite(catalog *schema.Catalog, find TableFinder, tree syntax.Modifier) (*Write, error) {
	c := &expr.Compiler{Catalog: catalog}
	m, err := planModification(c, find, tree)
	if err != nil {
		return nil, err
	}
	w := &Write{statements: []*modification{m}}
	if err := w.takeVariables(c, tree); err != nil {
		return nil, err
	}
	return w, w.planReport()
}

// NewBatch plans a BEGIN BATCH.
func NewBatch(catalog *schema.Catalog, find TableFinder, tree *syntax.Batch) (*Write, error) {
	if tree.Using.TTL != nil {
		return nil, cqlerr.Invalidf("A BATCH cannot have a global TTL: put USING TTL on its statements")
	}
	c := &expr.Compiler{Catalog: catalog}
	w := &Write{batch: &batch{kind: tree.Kind}}
	for _, statement := range tree.Statements {
		m, err := planModification(c, find, statement)
		if err != nil {
			return nil, err
		}
		w.statements = append(w.statements, m)
	}
	if tree.Using.Timestamp != nil {
		c.Table = &schema.Table{}
		if len(w.statements) > 0 {
			c.Table = w.statements[0].table
		}
		var err error
		if w.batch.timestamp, err = c.Term(tree.Using.Timestamp, "[timestamp]", types.Bigint); err != nil {
			return nil, err
		}
	}
	if err := w.takeVariables(c, tree); err != nil {
		return nil, err
	}
	return w, w.finishBatch()
}

func (w *Write) takeVariables(c *expr.Compiler, tree syntax.Statement) (err error) {
	w.KeyVariables, w.ConstantBytes = w.keyMarkers(), c.ConstantBytes()
	w.Variables, err = c.AllVariables(tree)
	return err
}

// keyMarkers returns the last marker that gives each partition key column, or nil unless each has one.
func (w *Write) keyMarkers() []int {
	if len(w.statements) == 0 {
		return nil
	}
	table := w.statements[0].table
	var clauses []*where
	for _, m := range w.statements {
		if m.table.ID != table.ID {
			return nil
		}
		if m.json == nil {
			clauses = append(clauses, m.where)
		}
	}
	return lastKeyMarkers(table, clauses...)
}

// JoinWrites makes a batch of statements that were planned apart, as the protocol's BATCH message does. Each
// keeps its own variables.
func JoinWrites(kind syntax.BatchKind, parts []*Write) (*Write, error) {
	w := &Write{batch: &batch{kind: kind}, statements: make([]*modification, len(parts))}
	for i, part := range parts {
		if part.batch != nil {
			return nil, cqlerr.Invalidf("A batch cannot hold another batch")
		}
		w.statements[i] = part.statements[0]
	}
	return w, w.finishBatch()
}

func (w *Write) finishBatch() error {
	stamped := w.batch.timestamp != nil
	if stamped && (w.batch.kind == syntax.Counter || w.changesCounters() || w.isConditional()) {
		return cqlerr.Invalidf("Cannot provide custom timestamp for a BATCH that has counters or conditions")
	}
	for _, m := range w.statements {
		counts := m.table.IsCounter()
		switch {
		case stamped && m.timestamp != nil:
			return cqlerr.Invalidf("Timestamp must be set either on the BATCH or on its statements, not on both")
		case w.batch.kind == syntax.Counter && !counts:
			return cqlerr.Invalidf("Cannot include non-counter statement in a counter batch: %s has no counters", m.table)
		case counts != w.changesCounters():
			return cqlerr.Invalidf("Counter and non-counter mutations cannot exist in the same batch: send two")
		case w.batch.kind == syntax.Logged && counts:
			return cqlerr.Invalidf("Cannot include a counter statement in a logged batch: use a COUNTER batch")
		}
	}
	return w.planReport()
}

func (w *Write) isConditional() bool {
	return slices.ContainsFunc(w.statements, (*modification).isConditional)
}

func (w *Write) changesCounters() bool {
	return len(w.statements) > 0 && w.statements[0].table.IsCounter()
}
