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

// restriction is all that a WHERE clause says of one column, of a run of clustering columns, or of the token.
type restriction struct {
	kind    restrictionKind
	columns []*schema.Column
	// asTuple says that the columns were written in parentheses, even if there is just one.
	asTuple bool

	// choices holds the one operand of byEquality, or those of byChoice. For IN ?, list stands in for them.
	choices []operand
	list    *expr.Expr
	// lower and upper limit byRange, in the order of values rather than of rows. One may be nil.
	lower, upper *rangeEnd
	contents     []contentTest
}

type restrictionKind uint8

const (
	byEquality restrictionKind = iota
	byChoice
	byRange
	byContents
)

// operand gives a value to each column of a relation: from a term for each, or from one bound tuple.
type operand struct {
	terms []*expr.Expr
	tuple *expr.Expr
}

type rangeEnd struct {
	operand
	inclusive bool
}

// contentTest is CONTAINS, CONTAINS KEY or, with a key, the equality of a map's entry.
type contentTest struct {
	operator   partition.Operator
	key, value *expr.Expr
}

func (r *restriction) first() *schema.Column { return r.columns[0] }

// isExact reports whether r lists the values that it allows.
func (r *restriction) isExact() bool { return r.kind == byEquality || r.kind == byChoice }

func (r *restriction) overlaps(other *restriction) bool {
	return slices.ContainsFunc(r.columns, func(c *schema.Column) bool { return slices.Contains(other.columns, c) })
}

// lastMarker returns the index of the last bind marker that is a whole value of r's one column, or -1.
func (r *restriction) lastMarker() int {
	operands := slices.Clone(r.choices)
	for _, end := range []*rangeEnd{r.lower, r.upper} {
		if end != nil {
			operands = append(operands, end.operand)
		}
	}
	last := -1
	for _, o := range operands {
		if index, ok := o.terms[0].Marker(); ok {
			last = max(last, index)
		}
	}
	return last
}

// merge adds a second relation on the same columns, which subject names.
func (r *restriction) merge(other *restriction, subject syntax.Expr) error {
	switch {
	case r.isExact() || other.isExact():
		return cqlerr.Invalidf("%s cannot be restricted by more than one relation when one of them is = or IN", subject)
	case r.kind != other.kind:
		return cqlerr.Invalidf("%s cannot be restricted both by its contents and by an inequality", subject)
	case r.kind == byContents:
		r.contents = append(r.contents, other.contents...)
		return nil
	case r.first() != other.first():
		return cqlerr.Invalidf("%s cannot be restricted by two inequalities that start at different columns", subject)
	case r.lower != nil && other.lower != nil:
		return twoBounds("start", r)
	case r.upper != nil && other.upper != nil:
		return twoBounds("end", r)
	}
	if other.lower != nil {
		r.lower = other.lower
	} else {
		r.upper = other.upper
	}
	r.asTuple = r.asTuple || other.asTuple
	if len(other.columns) > len(r.columns) {
		r.columns = other.columns
	}
	return nil
}

// twoBounds opens with Cassandra's words, which clients match.
func twoBounds(side string, r *restriction) error {
	return cqlerr.Invalidf("More than one restriction was found for the %s bound on %s: keep the tighter one", side, r.first().Name)
}

// restrict compiles a relation on columns.
func restrict(c *expr.Compiler, relation syntax.Relation) (*restriction, error) {
	switch left := relation.Left.(type) {
	case *syntax.Tuple:
		return restrictTuple(c, left, relation)
	case *syntax.Element:
		return restrictEntry(c, left, relation)
	}
	column, err := columnOf(c.Table, relation.Left)
	if err != nil {
		return nil, err
	}
	if relation.Op == syntax.Contains || relation.Op == syntax.ContainsKey {
		return restrictContents(c, column, relation)
	}
	if column.Type.MultiCell() {
		hint := "freeze the type to compare whole values"
		if column.Type.IsCollection() {
			hint = "use CONTAINS, or " + hint
		}
		return nil, cqlerr.Invalidf("Column %s of type %s cannot be restricted by %s: %s",
			column.Name, column.Type, relation.Op, hint)
	}
	side := leftSide{name: column.Name, listName: "in(" + column.Name + ")", typ: column.Type}
	return side.restrict(c, []*schema.Column{column}, relation)
}

func restrictToken(c *expr.Compiler, call *syntax.Call, relation syntax.Relation) (*restriction, error) {
	columns, err := columnsOf(c.Table, call.Args)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(columns, c.Table.PartitionKey) {
		return nil, cqlerr.Invalidf("token() takes all the partition key columns, in order: write token(%s)",
			columnNames(c.Table.PartitionKey, ", "))
	}
	if relation.Op == syntax.In {
		return nil, cqlerr.Invalidf("token() cannot be restricted by IN: use = or an inequality")
	}
	return leftSide{name: "partition key token", typ: types.Bigint}.restrict(c, columns, relation)
}

func restrictTuple(c *expr.Compiler, left *syntax.Tuple, relation syntax.Relation) (*restriction, error) {
	columns, err := columnsOf(c.Table, left.Elements)
	if err != nil {
		return nil, err
	}
	fields := make([]*types.Type, len(columns))
	for i, column := range columns {
		if column.Role != schema.Clustering {
			return nil, cqlerr.Invalidf("Multi-column relations take only clustering columns, and %s is not one", column.Name)
		}
		if column.Position != columns[0].Position+i {
			return nil, cqlerr.Invalidf("The columns of %s must follow one another in PRIMARY KEY order: (%s)",
				left, columnNames(c.Table.Clustering, ", "))
		}
		fields[i] = column.Type
	}
	name := "(" + columnNames(columns, ",") + ")"
	side := leftSide{name: name, listName: "in" + name, typ: types.TupleOf(fields...), fields: columns}
	return side.restrict(c, columns, relation)
}

func restrictContents(c *expr.Compiler, column *schema.Column, relation syntax.Relation) (*restriction, error) {
	name, typ, err := contentsOf(column, relation.Op)
	if err != nil {
		return nil, err
	}
	test := contentTest{operator: partition.Contains}
	if relation.Op == syntax.ContainsKey {
		test.operator = partition.ContainsKey
	}
	test.value, err = c.Term(relation.Right, name, typ)
	return &restriction{kind: byContents, columns: []*schema.Column{column}, contents: []contentTest{test}}, err
}

// contentsOf returns the name and type of what CONTAINS or CONTAINS KEY looks for in a column.
func contentsOf(column *schema.Column, op syntax.Operator) (string, *types.Type, error) {
	switch t := column.Type; {
	case op == syntax.ContainsKey && t.Kind == types.KindMap:
		return "key(" + column.Name + ")", t.Params[0], nil
	case op == syntax.ContainsKey:
		return "", nil, cqlerr.Invalidf("CONTAINS KEY needs a map, and column %s is of type %s", column.Name, t)
	case t.IsCollection():
		return "value(" + column.Name + ")", t.Params[len(t.Params)-1], nil
	default:
		return "", nil, cqlerr.Invalidf("CONTAINS needs a collection, and column %s is of type %s", column.Name, t)
	}
}

func restrictEntry(c *expr.Compiler, left *syntax.Element, relation syntax.Relation) (*restriction, error) {
	column, err := columnOf(c.Table, left.Of)
	if err != nil {
		return nil, err
	}
	if column.Type.Kind != types.KindMap || !column.Type.MultiCell() {
		return nil, cqlerr.Invalidf("Only the entries of a map that is not frozen can be restricted, and column %s is of type %s",
			column.Name, column.Type)
	}
	if relation.Op != syntax.Equal {
		return nil, cqlerr.Invalidf("The map entry %s can be restricted only by =", left)
	}
	test := contentTest{operator: partition.Equal}
	if test.key, err = c.Term(left.Key, "key("+column.Name+")", column.Type.Params[0]); err != nil {
		return nil, err
	}
	test.value, err = c.Term(relation.Right, "value("+column.Name+")", column.Type.Params[1])
	return &restriction{kind: byContents, columns: []*schema.Column{column}, contents: []contentTest{test}}, err
}

// leftSide is what receives the values of a comparison.
type leftSide struct {
	// name and listName are given to the bind markers of "= ?" and "IN ?".
	name, listName string
	typ            *types.Type
	// fields holds the columns of a multi-column relation.
	fields []*schema.Column
}

func (s leftSide) restrict(c *expr.Compiler, columns []*schema.Column, relation syntax.Relation) (*restriction, error) {
	r := &restriction{columns: columns, asTuple: s.fields != nil}
	terms := []syntax.Expr{relation.Right}
	if relation.Op == syntax.In {
		choices, listed := relation.Right.(*syntax.Tuple)
		if !listed {
			list, err := c.Term(relation.Right, s.listName, types.ListOf(s.typ))
			r.kind, r.list = byChoice, list
			return r, err
		}
		if terms = choices.Elements; len(terms) != 1 {
			r.kind = byChoice
		}
	}
	operands := make([]operand, len(terms))
	for i, term := range terms {
		var err error
		if operands[i], err = s.operand(c, term); err != nil {
			return nil, err
		}
	}
	switch relation.Op {
	case syntax.Equal, syntax.In:
		r.choices = operands
	case syntax.Greater, syntax.GreaterOrEqual:
		r.kind, r.lower = byRange, &rangeEnd{operands[0], relation.Op == syntax.GreaterOrEqual}
	case syntax.Less, syntax.LessOrEqual:
		r.kind, r.upper = byRange, &rangeEnd{operands[0], relation.Op == syntax.LessOrEqual}
	default:
		return nil, cqlerr.Invalidf("%s cannot be restricted by %s", relation.Left, relation.Op)
	}
	if r.kind == byRange && s.typ.UsesDuration() {
		return nil, cqlerr.Invalidf("%s cannot be restricted by %s, as durations have no order", relation.Left, relation.Op)
	}
	return r, nil
}

func (s leftSide) operand(c *expr.Compiler, term syntax.Expr) (operand, error) {
	written, isTuple := term.(*syntax.Tuple)
	if s.fields == nil || !isTuple {
		value, err := c.Term(term, s.name, s.typ)
		if s.fields != nil {
			return operand{tuple: value}, err
		}
		return operand{terms: []*expr.Expr{value}}, err
	}
	if len(written.Elements) != len(s.fields) {
		return operand{}, cqlerr.Invalidf("%s needs %d values, and %s has %d", s.name, len(s.fields), term, len(written.Elements))
	}
	terms := make([]*expr.Expr, len(s.fields))
	for i, column := range s.fields {
		var err error
		if terms[i], err = c.Term(written.Elements[i], column.Name, column.Type); err != nil {
			return operand{}, err
		}
	}
	return operand{terms: terms}, nil
}
