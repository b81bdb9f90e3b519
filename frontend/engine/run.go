package engine

import (
	"slices"

	"flotilla/cql/cqlerr"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
	"flotilla/frontend/access"
	"flotilla/frontend/metrics"
)

// source is what a call runs: a batch, else a prepared or a generated statement, else text.
type source struct {
	batch     *Batch
	id        StatementID
	generated []byte
	text      string
}

// batchPart is one statement of a protocol batch, of any kind, with one value for each of its variables.
type batchPart struct {
	statement statement
	values    [][]byte
}

// run plans the call's source on the current schema and executes it.
func (c *Call) run() {
	defer c.guard().catch()
	// Before planning, whose errors tell what exists.
	if err := c.session.user.Check(access.LoggedIn); err != nil {
		c.trace = nil
		c.fail(err)
		return
	}
	if c.source.batch != nil {
		c.runBatch(c.source.batch)
		return
	}
	planned, prepared, err := c.plan(c.source)
	c.kind = kindOf(planned)
	if err == nil && c.Binder != nil {
		c.Values, err = c.Binder.Bind(0, planned.signature())
	}
	if err == nil {
		c.Prepared = prepared
		err = c.bind(planned.signature().Variables)
	}
	if err != nil {
		c.fail(err)
		return
	}
	c.note("Executing the statement")
	planned.execute(c)
}

func (c *Call) runBatch(batch *Batch) {
	parts := make([]batchPart, len(batch.Entries))
	for i, entry := range batch.Entries {
		planned, _, err := c.plan(source{id: entry.ID, generated: entry.Generated, text: entry.Text})
		if err == nil && c.Binder != nil {
			entry.Values, err = c.Binder.Bind(i, planned.signature())
		}
		if err == nil {
			err = checkCount(planned.signature().Variables, entry.Values)
		}
		if err != nil {
			c.fail(err)
			return
		}
		parts[i] = batchPart{planned, entry.Values}
	}
	c.kind = metrics.Batch
	c.note("Executing the batch")
	executeBatch(c, batch.Kind, parts)
}

// plan returns a statement only if the session's user may run it.
func (c *Call) plan(from source) (_ statement, prepared *Prepared, err error) {
	var planned guarded
	switch {
	case from.id != nil:
		prepared, err = c.engine.lookUp(from.id)
	case from.generated != nil:
		prepared, err = c.engine.planGenerated(from.generated)
	default:
		planned, err = c.planText(from.text)
	}
	if err != nil {
		return nil, nil, err
	}
	if prepared != nil {
		planned = prepared.plan
	}
	return planned.statement, prepared, c.session.user.CheckAll(planned.needs)
}

func (c *Call) planText(text string) (guarded, error) {
	c.note("Parsing and planning the statement")
	tree, err := syntax.Parse(text)
	if err != nil {
		return guarded{}, err
	}
	return c.engine.scope(c.Keyspace).plan(tree)
}

// One value serves all the markers that have its name, so the values can outgrow their request.
const maxNamedBytes = 64 << 20

// bind puts named values in the order of the variables, and checks that each variable has a value.
func (c *Call) bind(variables []Column) error {
	if len(c.Names) == 0 {
		return checkCount(variables, c.Values)
	}
	positions := make(map[string]int, len(c.Names))
	for i, name := range slices.Backward(c.Names) {
		positions[name] = i
	}
	ordered, size := make([][]byte, len(variables)), 0
	for i, variable := range variables {
		position, ok := positions[variable.Name]
		if !ok {
			return cqlerr.Invalidf("Invalid amount of bind variables: no value is named %s", types.QuoteName(variable.Name))
		}
		ordered[i] = c.Values[position]
		if size += len(ordered[i]); size > maxNamedBytes {
			return cqlerr.Invalidf("The named values, counted for each marker, come to more than the limit of %d MiB", maxNamedBytes>>20)
		}
	}
	c.Values, c.Names = ordered, nil
	return nil
}

func checkCount(variables []Column, values [][]byte) error {
	if len(values) != len(variables) {
		return cqlerr.Invalidf("Invalid amount of bind variables: the statement has %d markers, but %d values came with it",
			len(variables), len(values))
	}
	return nil
}
