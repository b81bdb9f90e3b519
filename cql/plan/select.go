package plan

import (
	"cmp"
	"slices"

	"flotilla/api/token"
	"flotilla/cql/cqlerr"
	"flotilla/cql/expr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

// Select is a planned SELECT.
type Select struct {
	Table     *schema.Table
	Variables []expr.ColumnSpec
	// KeyVariables holds the index in Variables of each partition key column, if variables give them all.
	KeyVariables []int
	// ConstantBytes is the memory in computed constants, which a short text can make large.
	ConstantBytes int
	Selection     *expr.Selection
	// Grouping is nil without GROUP BY.
	Grouping *Grouping
	// Sorting is nil unless ORDER BY interleaves the rows of several partitions.
	Sorting *Sorting
	// Warning, unless empty, goes to the client with each result.
	Warning string

	where                    *where
	nearest                  *nearest
	distinct, reverse        bool
	folds                    []partition.Fold
	limit, perPartitionLimit *expr.Expr
}

// NewSelect plans a SELECT on table. catalog resolves the types that it names.
func NewSelect(catalog *schema.Catalog, table *schema.Table, tree *syntax.Select) (*Select, error) {
	c := &expr.Compiler{Catalog: catalog, Table: table}
	s := &Select{Table: table, distinct: tree.Distinct}
	var err error
	if s.Selection, err = c.Select(tree.Selectors, tree.JSON); err != nil {
		return nil, err
	}
	selected := s.selectedColumns()
	rules := whereRules{verb: selectVerb, onlyStatics: onlyStaticsAmong(selected), allowFiltering: tree.AllowFiltering || ordersByNearness(tree)}
	if s.where, err = planWhere(c, tree.Where, rules); err != nil {
		return nil, err
	}
	if err := s.checkDistinct(selected); err != nil {
		return nil, err
	}
	if err := s.planGrouping(c, tree.GroupBy); err != nil {
		return nil, err
	}
	if err := s.planOrder(c, tree); err != nil {
		return nil, err
	}
	if err := s.planLimits(c, tree); err != nil {
		return nil, err
	}
	if s.Grouping == nil {
		s.folds = s.Selection.Folds()
	}
	if s.Variables, err = c.AllVariables(tree); err != nil {
		return nil, err
	}
	s.KeyVariables, s.ConstantBytes = s.where.keyMarkers(), c.ConstantBytes()
	s.Warning = cmp.Or(viewWarning(table), s.aggregationWarning())
	return s, nil
}

func (s *Select) selectedColumns() []*schema.Column {
	columns := make([]*schema.Column, len(s.Selection.Outputs))
	for i, output := range s.Selection.Outputs {
		columns[i] = s.Table.ColumnByID(output.Column)
	}
	return columns
}

func onlyStaticsAmong(columns []*schema.Column) bool {
	isStatic := func(c *schema.Column) bool { return c.Role == schema.Static }
	return slices.ContainsFunc(columns, isStatic) && !slices.ContainsFunc(columns, variesByRow)
}

func (s *Select) checkDistinct(selected []*schema.Column) error {
	if !s.distinct {
		return nil
	}
	if s.where.restricts(schema.Clustering) || s.where.restricts(schema.Regular) {
		return cqlerr.Invalidf("SELECT DISTINCT can restrict only partition key and static columns")
	}
	if i := slices.IndexFunc(selected, variesByRow); i >= 0 {
		return cqlerr.Invalidf("SELECT DISTINCT can select only partition key and static columns, and %s is neither", selected[i].Name)
	}
	for _, column := range s.Table.PartitionKey {
		if s.where.isScan() && !slices.Contains(selected, column) {
			return cqlerr.Invalidf("SELECT DISTINCT over a whole table must select all of the partition key: add %s", column.Name)
		}
	}
	return nil
}

func (s *Select) planLimits(c *expr.Compiler, tree *syntax.Select) (err error) {
	if tree.PerPartitionLimit != nil {
		if s.distinct {
			return cqlerr.Invalidf("PER PARTITION LIMIT cannot go with SELECT DISTINCT, which gives one row for each partition")
		}
		if s.AggregatesAll() {
			return cqlerr.Invalidf("PER PARTITION LIMIT cannot go with an aggregate, unless there is a GROUP BY")
		}
		if s.perPartitionLimit, err = c.Term(tree.PerPartitionLimit, "[per_partition_limit]", types.Int); err != nil {
			return err
		}
	}
	if tree.Limit != nil {
		s.limit, err = c.Term(tree.Limit, "[limit]", types.Int)
	}
	return err
}

// aggregationWarning keeps Cassandra's words, which log filters match.
func (s *Select) aggregationWarning() string {
	switch {
	case s.Grouping == nil && !s.Selection.Aggregating():
		return ""
	case s.where.token == nil && !s.where.restricts(schema.PartitionKey):
		return "Aggregation query used without partition key"
	case s.where.usesIn(schema.PartitionKey):
		return "Aggregation query used on multiple partition keys (IN restriction)"
	}
	return ""
}

// AggregatesAll reports whether all the rows that are read make one row of the result.
func (s *Select) AggregatesAll() bool { return s.Grouping == nil && s.Selection.Aggregating() }

// Query is a Select with the values of one execution. It may be bound again, and then reuses its memory.
type Query struct {
	Env expr.Env
	// Read is what to ask of each partition or range. It lacks the consistency level, the place and the Limit.
	Read partition.Read
	// Keys holds the partitions to read, in the order of the result, or else Span holds the tokens to scan.
	// Both are empty if no row can match.
	Keys []Key
	Span token.Span
	// ReadsOnlyStatics marks an empty IN beside static columns. It yields no row, but Cassandra reads the partitions.
	ReadsOnlyStatics bool
	// MostPartitionRows is how many rows a partition can give at most, or 0 if that is unknown.
	MostPartitionRows int
	// Limit and PerPartitionLimit count rows of the result, which may be groups. 0 is none.
	Limit, PerPartitionLimit int

	memory whereMemory
}

// Reset lets go of the values that q was bound to.
func (q *Query) Reset() {
	q.memory.reset()
	*q = Query{memory: q.memory}
}

// Bind fills a new or Reset query, which borrows values.
func (s *Select) Bind(q *Query, values [][]byte) (err error) {
	q.Env.Values = values
	env, read := &q.Env, &q.Read
	read.Table, read.Outputs, read.Folds = partition.Ref(s.Table), s.Selection.Outputs, s.folds
	read.Distinct, read.Reverse = s.distinct, s.reverse
	if err := s.Selection.Check(env); err != nil {
		return err
	}
	if err := s.bindLimits(q); err != nil {
		return err
	}
	if s.nearest != nil {
		if err := s.bindNearest(q); err != nil {
			return err
		}
	}
	// Filters come first, so that a null in one is refused even where no row is read.
	if read.Filters, err = s.where.bindFilters(env); err != nil {
		return err
	}
	if s.where.restricts(schema.Clustering) {
		if read.Slices, err = s.where.bindSlices(env, &q.memory); err != nil {
			return err
		}
		if len(read.Slices) == 0 { // Nothing is read, but a null or unset key is still the client's mistake.
			keys, err := q.memory.combine(env, s.where.key)
			q.ReadsOnlyStatics = keys.count > 0 && s.where.namesRows() && s.readsStatics()
			return err
		}
	}
	if s.where.isScan() {
		q.Span, err = s.where.bindSpan(env)
	} else {
		q.Keys, err = s.where.bindKeys(env, &q.memory)
	}
	if err != nil {
		return err
	}
	q.MostPartitionRows = read.PerPartitionLimit
	if s.distinct || s.where.namesRows() {
		q.MostPartitionRows = max(len(read.Slices), 1)
	}
	return checkIndexedFilters(s.Table, read.Filters)
}

func (s *Select) readsStatics() bool {
	return slices.ContainsFunc(s.Selection.Outputs, func(o partition.Output) bool { return s.Table.ColumnByID(o.Column).Role == schema.Static }) ||
		slices.ContainsFunc(s.where.filters, func(r *restriction) bool { return r.first().Role == schema.Static })
}

func (s *Select) bindLimits(q *Query) (err error) {
	if q.Limit, err = bindLimit(&q.Env, s.limit, "LIMIT"); err != nil {
		return err
	}
	if q.PerPartitionLimit, err = bindLimit(&q.Env, s.perPartitionLimit, "PER PARTITION LIMIT"); err != nil {
		return err
	}
	if s.Grouping == nil {
		q.Read.PerPartitionLimit = q.PerPartitionLimit
		if s.Sorting != nil && !s.AggregatesAll() { // Any one partition may hold all the first rows.
			q.Read.PerPartitionLimit = Tighter(q.Limit, q.PerPartitionLimit)
		}
	}
	return nil
}

func bindLimit(env *expr.Env, term *expr.Expr, clause string) (int, error) {
	if term == nil {
		return 0, nil
	}
	value, unset, err := term.EvalOrUnset(env)
	if unset || err != nil {
		return 0, err
	}
	if limit := types.DecodeInt(value); limit > 0 {
		return int(limit), nil
	}
	return 0, cqlerr.Invalidf("%s must be strictly positive, not %s", clause, types.Int.Literal(value))
}

// Tighter returns the lesser of two limits, where 0 is none.
func Tighter(a, b int) int {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}
