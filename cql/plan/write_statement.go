package plan

import (
	"slices"

	"flotilla/cql/cqlerr"
	"flotilla/cql/expr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

// modification is one INSERT, UPDATE or DELETE.
type modification struct {
	table *schema.Table
	where *where
	// rowChange is what happens to each row that where names: Insert, Update or DeleteRow. A DeleteRow
	// widens to the ranges or the partitions that where names.
	rowChange       partition.ChangeKind
	regular, static []operation
	// onlyStatics says that the statement names partitions, and none of their rows.
	onlyStatics    bool
	ttl, timestamp *expr.Expr

	// existence is IfExists or IfNotExists, or else IfPredicates, of which there may be none.
	existence  partition.ConditionKind
	predicates []predicate

	// json gives the values that the key and the operations take for their variables, in INSERT JSON.
	json *jsonRow
}

func planModification(c *expr.Compiler, find TableFinder, tree syntax.Modifier) (*modification, error) {
	common := tree.Common()
	table, err := find(common.Table)
	if err != nil {
		return nil, err
	}
	if table.IsSystem() {
		return nil, cqlerr.New(cqlerr.Unauthorized, "%s is a system table, which cannot be modified", table)
	}
	if table.IsView() {
		return nil, cqlerr.Invalidf("Cannot directly modify a materialized view: write to its table %s", c.Catalog.Base(table))
	}
	c.Table = table
	m := &modification{table: table, rowChange: partition.Update}
	if err := m.planConditions(c, common); err != nil {
		return nil, err
	}
	if err := m.planUsing(c, common.Using); err != nil {
		return nil, err
	}
	switch tree := tree.(type) {
	case *syntax.Insert:
		err = m.planInsert(c, tree)
	case *syntax.Update:
		err = m.planUpdate(c, tree)
	case *syntax.Delete:
		err = m.planDelete(c, tree)
	}
	return m, err
}

func (m *modification) planUsing(c *expr.Compiler, using syntax.Using) (err error) {
	switch {
	case m.table.IsCounter() && using.Timestamp != nil:
		return cqlerr.Invalidf("Cannot provide custom timestamp for counter updates: they apply in the order of arrival")
	case m.table.IsCounter() && using.TTL != nil:
		return cqlerr.Invalidf("Cannot provide custom TTL for counter updates: counters do not expire")
	case m.isConditional() && using.Timestamp != nil:
		return cqlerr.Invalidf("Cannot provide custom timestamp for conditional updates: leave out USING TIMESTAMP")
	}
	if using.TTL != nil {
		if m.ttl, err = c.Term(using.TTL, "[ttl]", types.Int); err != nil {
			return err
		}
	}
	if using.Timestamp != nil {
		m.timestamp, err = c.Term(using.Timestamp, "[timestamp]", types.Bigint)
	}
	return err
}

func (m *modification) planInsert(c *expr.Compiler, tree *syntax.Insert) error {
	if m.table.IsCounter() {
		return cqlerr.Invalidf("INSERT statements are not allowed on counter tables: use UPDATE ... SET c = c + n")
	}
	m.rowChange = partition.Insert
	if tree.JSON != nil {
		return m.planJSON(c, tree)
	}
	return m.planValues(c, tree.Columns, tree.Values)
}

func (m *modification) planValues(c *expr.Compiler, names []string, values []syntax.Expr) error {
	if len(names) != len(values) {
		return cqlerr.Invalidf("Unmatched column names/values: INSERT names %d columns and has %d values", len(names), len(values))
	}
	var key []syntax.Relation
	given := make(map[*schema.Column]bool, len(names))
	for i, name := range names {
		column, err := m.table.FindColumn(name)
		if err != nil {
			return err
		}
		if given[column] {
			return cqlerr.Invalidf("The column names contain duplicates: %s is given twice", name)
		}
		if given[column] = true; column.IsPrimaryKey() {
			key = append(key, syntax.Relation{Left: &syntax.Column{Name: name}, Op: syntax.Equal, Right: values[i]})
		} else if err := m.add(m.planAssignment(c, column, syntax.Assignment{Value: values[i]})); err != nil {
			return err
		}
	}
	missing := func(columns []*schema.Column) []*schema.Column {
		return slices.DeleteFunc(slices.Clone(columns), func(c *schema.Column) bool { return given[c] })
	}
	if absent := missing(m.table.PartitionKey); len(absent) > 0 {
		return cqlerr.Invalidf("Some partition key parts are missing: %s", columnNames(absent, ", "))
	}
	absent := missing(m.table.Clustering)
	m.onlyStatics = m.touchesOnlyStatics() && len(absent) == len(m.table.Clustering)
	if len(absent) > 0 && !m.onlyStatics {
		return cqlerr.Invalidf("Some clustering keys are missing: %s", columnNames(absent, ", "))
	}
	return m.planRows(c, key, updateVerb)
}

func (m *modification) planUpdate(c *expr.Compiler, tree *syntax.Update) error {
	for _, assignment := range tree.Set {
		column, err := m.table.FindColumn(assignment.Column)
		if err != nil {
			return err
		}
		if column.IsPrimaryKey() {
			return cqlerr.Invalidf("PRIMARY KEY part %s found in SET part: delete the row and insert another", column.Name)
		}
		if err := m.add(m.planAssignment(c, column, assignment)); err != nil {
			return err
		}
	}
	m.onlyStatics = m.touchesOnlyStatics()
	return m.planRows(c, tree.Where, updateVerb)
}

func (m *modification) planDelete(c *expr.Compiler, tree *syntax.Delete) error {
	if len(tree.Targets) == 0 {
		m.rowChange = partition.DeleteRow
	}
	for _, target := range tree.Targets {
		column, err := m.table.FindColumn(target.Column)
		if err != nil {
			return err
		}
		if column.IsPrimaryKey() {
			return cqlerr.Invalidf("Invalid identifier %s for deletion: it is a PRIMARY KEY part, so delete the row", column.Name)
		}
		if err := m.add(planDeletion(c, column, target)); err != nil {
			return err
		}
	}
	m.onlyStatics = m.touchesOnlyStatics()
	if err := m.planRows(c, tree.Where, deleteVerb); err != nil {
		return err
	}
	switch {
	case m.onlyStatics || m.where.namesRows():
		return nil
	case m.isConditional():
		return cqlerr.Invalidf("DELETE statements must restrict all PRIMARY KEY columns with equality relations to use IF, " +
			"unless they name only static columns")
	case len(tree.Targets) > 0:
		return cqlerr.Invalidf("Range deletions are not supported for specific columns: restrict all of (%s) by = or IN",
			columnNames(m.table.Clustering, ", "))
	}
	return nil
}

func (m *modification) planRows(c *expr.Compiler, relations []syntax.Relation, verb verb) (err error) {
	m.where, err = planWhere(c, relations, whereRules{verb: verb, onlyStatics: m.onlyStatics})
	return err
}

func (m *modification) add(op operation, err error) error {
	if err != nil {
		return err
	}
	list := &m.regular
	if op.column.Role == schema.Static {
		list = &m.static
	}
	at := len(*list)
	if op.kind == prependAll {
		// Prepended elements keep the order of their edits, and those of a later operation belong in front.
		if i := slices.IndexFunc(*list, func(o operation) bool { return o.kind == prependAll && o.column == op.column }); i >= 0 {
			at = i
		}
	}
	*list = slices.Insert(*list, at, op)
	return nil
}

func (m *modification) touchesOnlyStatics() bool {
	testsRow := slices.ContainsFunc(m.predicates, func(p predicate) bool { return p.column.Role == schema.Regular })
	return len(m.static) > 0 && len(m.regular) == 0 && !testsRow
}
