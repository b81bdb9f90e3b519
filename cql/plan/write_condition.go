package plan

import (
	"flotilla/cql/cqlerr"
	"flotilla/cql/expr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

// predicate is one comparison of an IF clause.
type predicate struct {
	column *schema.Column
	// path, unless nil, picks an element or a field.
	path     *expr.Expr
	operator partition.Operator
	// values holds the operand, or those of IN. For IN ?, list stands in for them.
	values []*expr.Expr
	list   *expr.Expr
}

var conditionOperators = [...]partition.Operator{
	syntax.Equal: partition.Equal, syntax.NotEqual: partition.NotEqual,
	syntax.Less: partition.Less, syntax.LessOrEqual: partition.LessOrEqual,
	syntax.Greater: partition.Greater, syntax.GreaterOrEqual: partition.GreaterOrEqual,
	syntax.In: partition.In, syntax.Contains: partition.Contains, syntax.ContainsKey: partition.ContainsKey,
}

func (m *modification) isConditional() bool {
	return m.existence != partition.IfPredicates || len(m.predicates) > 0
}

func (m *modification) planConditions(c *expr.Compiler, tree *syntax.Modification) error {
	if tree.IfExists {
		m.existence = partition.IfExists
	} else if tree.IfNotExists {
		m.existence = partition.IfNotExists
	}
	for _, relation := range tree.If {
		p, err := planPredicate(c, relation)
		if err != nil {
			return err
		}
		m.predicates = append(m.predicates, p)
	}
	if m.isConditional() && m.table.IsCounter() {
		return cqlerr.Invalidf("Conditions on counters are not supported, and %s is a counter table", m.table)
	}
	return nil
}

func planPredicate(c *expr.Compiler, relation syntax.Relation) (predicate, error) {
	column, tested, err := planTested(c, relation)
	if err != nil {
		return predicate{}, err
	}
	p := predicate{column: column, path: tested.path, operator: conditionOperators[relation.Op]}
	if p.orders() && tested.typ.UsesDuration() {
		return p, cqlerr.Invalidf("%s cannot be compared by %s, as durations have no order", relation.Left, relation.Op)
	}
	terms := []syntax.Expr{relation.Right}
	if relation.Op == syntax.In {
		choices, listed := relation.Right.(*syntax.Tuple)
		if !listed {
			p.list, err = c.Term(relation.Right, "in("+tested.name+")", types.ListOf(tested.typ))
			return p, err
		}
		terms = choices.Elements
	}
	p.values = make([]*expr.Expr, len(terms))
	for i, term := range terms {
		if p.values[i], err = c.Term(term, tested.name, tested.typ); err != nil {
			break
		}
	}
	return p, err
}

// planTested returns the column of a condition, and what of it is compared with the operands.
func planTested(c *expr.Compiler, relation syntax.Relation) (*schema.Column, part, error) {
	var target syntax.Target
	named := relation.Left
	switch left := named.(type) {
	case *syntax.Element:
		named, target.Key = left.Of, left.Key
	case *syntax.Field:
		named, target.Field = left.Of, left.Name
	}
	column, err := columnOf(c.Table, named)
	if err != nil {
		return nil, part{}, err
	}
	tested := part{name: column.Name, typ: column.Type}
	switch t := column.Type; {
	case column.IsPrimaryKey():
		err = cqlerr.Invalidf("PRIMARY KEY column %s cannot have IF conditions: restrict it in WHERE", column.Name)
	case target.Key != nil && t.Kind == types.KindSet:
		err = cqlerr.Invalidf("Invalid element access syntax for set column %s: use CONTAINS", column.Name)
	case named != relation.Left:
		tested, err = planPart(c, column, target)
	case relation.Op == syntax.Contains || relation.Op == syntax.ContainsKey:
		tested.name, tested.typ, err = contentsOf(column, relation.Op)
	}
	return column, tested, err
}

func (p *predicate) orders() bool {
	return p.operator >= partition.Less && p.operator <= partition.GreaterOrEqual
}

func (p *predicate) bind(env *expr.Env) (partition.Predicate, error) {
	bound := partition.Predicate{Column: p.column.ID, Operator: p.operator}
	if p.path != nil {
		path, unset, err := p.path.EvalOrUnset(env)
		if err != nil {
			return bound, err
		}
		if err := checkPath(p.column, path, unset); err != nil {
			return bound, err
		}
		bound.Element = path
	}
	if p.list != nil {
		var err error
		bound.Values, err = p.bindList(env)
		return bound, err
	}
	takesNull := p.operator == partition.Equal || p.operator == partition.NotEqual || p.operator == partition.In
	for _, term := range p.values {
		switch value, unset, err := term.EvalOrUnset(env); {
		case err != nil:
			return bound, err
		case unset && p.operator == partition.In:
		case unset:
			return bound, cqlerr.Invalidf("Invalid 'unset' value in condition on %s", p.column.Name)
		case value == nil && !takesNull:
			return bound, cqlerr.Invalidf("Invalid comparison with null in condition on %s: only =, != and IN take null", p.column.Name)
		default:
			bound.Values = append(bound.Values, value)
		}
	}
	return bound, nil
}

// bindList reads the value of IN ? by itself, because unlike any other list it may hold nulls.
func (p *predicate) bindList(env *expr.Env) ([][]byte, error) {
	const countBytes = 4
	index, _ := p.list.Marker()
	list := env.Values[index]
	if len(list) < countBytes {
		return nil, cqlerr.Invalidf("Invalid unset or null list in IN condition on %s", p.column.Name)
	}
	values := appendFields(nil, list[countBytes:])
	if len(values) != int(types.DecodeInt(list[:countBytes])) {
		return nil, cqlerr.Invalidf("The list in the IN condition on %s does not have as many items as it states", p.column.Name)
	}
	for i, value := range values {
		var err error
		if values[i], err = p.list.Type.Params[0].Normalize(value); err != nil {
			return nil, cqlerr.Invalidf("Invalid item in the IN condition on %s: %v", p.column.Name, err)
		}
	}
	return values, nil
}

// bindConditions adds a statement's conditions on the row with the given clustering key.
func (b *BoundWrite) bindConditions(env *expr.Env, m *modification, clustering []byte) error {
	if m.existence != partition.IfPredicates {
		_, err := b.condition(m.existence, m.onlyStatics, clustering)
		return err
	}
	for i := range m.predicates {
		p := &m.predicates[i]
		bound, err := p.bind(env)
		if err != nil {
			return err
		}
		condition, err := b.condition(partition.IfPredicates, p.column.Role == schema.Static, clustering)
		if err != nil {
			return err
		}
		condition.Predicates = append(condition.Predicates, bound)
	}
	return nil
}

// condition returns the one condition that a row may have.
func (b *BoundWrite) condition(kind partition.ConditionKind, static bool, clustering []byte) (*partition.Condition, error) {
	if static {
		clustering = nil
	}
	conditions := b.check.Conditions
	// A table with static columns has clustering columns, so only its static row has an empty key.
	at := func(i int) place { return place{key: conditions[i].Clustering} }
	i, found := b.rowIndex.find(len(conditions), at, place{key: clustering})
	if !found {
		b.check.Conditions = append(conditions, partition.Condition{Kind: kind, Static: static, Clustering: clustering})
	}
	if condition := &b.check.Conditions[i]; condition.Kind == kind {
		return condition, nil
	}
	return nil, cqlerr.Invalidf("Cannot mix IF EXISTS, IF NOT EXISTS and IF conditions for the same row")
}
