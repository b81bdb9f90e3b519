package differential

import (
	"fmt"
	"slices"

	"flotilla/cql/types"
)

// timing says where a table's writes get their timestamps.
type timing int

const (
	alwaysStamped timing = iota
	sometimesStamped
	neverStamped
)

type table struct {
	name                      string
	partition, clustering     []*column
	others, dropped           []*column
	indexes                   []index
	timing                    timing
	counters, countersDeleted bool
	hasExpiredInserts         bool
}

type column struct {
	name               string
	typ                *types.Type
	static, descending bool
	// keys holds the values that a key column takes.
	keys []value
}

func (t *table) primaryKey() []*column { return slices.Concat(t.partition, t.clustering) }
func (t *table) columns() []*column    { return slices.Concat(t.partition, t.clustering, t.others) }

func (t *table) statics() []*column {
	return slices.DeleteFunc(slices.Clone(t.others), func(c *column) bool { return !c.static })
}

func names(columns []*column) *phrase {
	return all(", ", each(columns, func(c *column) *phrase { return seq(c.name) }))
}

func (c *column) definition() *phrase {
	if c.static {
		return seq(c.name, " ", c.typ, " STATIC")
	}
	return seq(c.name, " ", c.typ)
}

// name returns a new name. Its first letter is random, as columns are ordered by name.
func (g *generator) name() string {
	g.names++
	if g.chance(8) {
		return fmt.Sprintf(`"%c %d"`, 'A'+g.IntN(26), g.names)
	}
	return fmt.Sprintf("%c%d", pick(g, []rune("abcfghjkmqvz")...), g.names)
}

func (g *generator) scalarType(ordered bool) *types.Type {
	for {
		t := pick(g, types.Scalars()...)
		if g.chance(30) {
			t = pick(g, types.Int, types.Text)
		}
		if t.Kind != types.KindCounter && (!ordered || t.Kind != types.KindDuration) {
			return t
		}
	}
}

// anyType returns a type of at most the given depth whose outermost level is not frozen.
func (g *generator) anyType(depth int, ordered bool) *types.Type {
	if depth == 0 || g.chance(45) {
		return g.scalarType(ordered)
	}
	inner := func(ordered bool) *types.Type { return g.anyType(g.IntN(depth), ordered).Freeze() }
	switch g.IntN(11) {
	case 0, 1:
		return types.ListOf(inner(ordered))
	case 2, 3:
		return types.SetOf(inner(true))
	case 4, 5, 6:
		return types.MapOf(inner(true), inner(ordered))
	case 7:
		return types.TupleOf(repeat(g, 1, 3, func() *types.Type { return inner(ordered) })...)
	case 8:
		return types.VectorOf(pick(g, types.Float, inner(ordered)), 1+g.IntN(3))
	}
	if len(g.udts) > 0 {
		if udt := pick(g, g.udts...); !ordered || !udt.UsesDuration() {
			return udt
		}
	}
	return g.scalarType(ordered)
}

func (g *generator) createType() {
	fieldTypes := repeat(g, 1, 3, func() *types.Type { return g.anyType(g.IntN(2), false).Freeze() })
	var fields []string
	var definitions []*phrase
	for i, t := range fieldTypes {
		fields = append(fields, fmt.Sprint(pick(g, "f", "a", "F"), i))
		definitions = append(definitions, seq(types.QuoteName(fields[i]), " ", t))
	}
	udt := types.UDTOf("", fmt.Sprint("u", len(g.udts)), fields, fieldTypes)
	g.udts = append(g.udts, udt)
	g.add(alter, seq("CREATE TYPE ", udt.Name, " (", all(", ", definitions), ")"))
}

func (g *generator) keyColumn(values int) *column {
	c := &column{name: g.name(), typ: g.anyType(pick(g, 0, 0, 2), true).Freeze()}
	c.keys = g.pool(c.typ)[:values]
	return c
}

func (g *generator) otherColumn(t *table) *column {
	c := &column{name: g.name(), typ: types.Counter, static: len(t.clustering) > 0 && g.chance(20)}
	if !t.counters {
		c.typ = g.anyType(2, false)
	}
	if g.chance(25) {
		c.typ = c.typ.Freeze()
	}
	return c
}

func (g *generator) createTable(counters bool) {
	t := &table{name: fmt.Sprint("t", len(g.tables)), counters: counters, timing: neverStamped}
	if !counters {
		t.timing = pick(g, alwaysStamped, alwaysStamped, sometimesStamped, sometimesStamped, neverStamped)
	}
	for _, values := range pick(g, []int{4}, []int{3}, []int{2, 2}, []int{2, 1, 2}) {
		t.partition = append(t.partition, g.keyColumn(values))
	}
	for _, values := range pick(g, nil, []int{4}, []int{4}, []int{3, 3}, []int{2, 4}, []int{2, 2, 3}) {
		c := g.keyColumn(values)
		c.descending, t.clustering = g.chance(35), append(t.clustering, c)
	}
	t.others = repeat(g, 2, 7, func() *column { return g.otherColumn(t) })

	var options []*phrase
	if len(t.clustering) > 0 {
		order := each(t.clustering, func(c *column) *phrase { return seq(c.name, direction(c.descending)) })
		options = append(options, seq("CLUSTERING ORDER BY (", all(", ", order), ")"))
	}
	// Where timestamps tie, the later expiry wins. With equal TTLs that would depend on when a second ends.
	if t.timing == neverStamped && !counters && g.chance(40) {
		options = append(options, seq("default_time_to_live = ", g.longTTL()))
	}
	if !g.mayCompact() {
		options = append(options, seq("compaction = {'class': 'SizeTieredCompactionStrategy', 'enabled': 'false'}"))
	}
	key := append([]*phrase{seq("(", names(t.partition), ")")}, each(t.clustering, func(c *column) *phrase { return seq(c.name) })...)
	g.tables = append(g.tables, t)
	g.add(alter, seq("CREATE TABLE ", t.name, " (", all(", ", each(t.primaryKey(), (*column).definition)), ", ",
		some(", ", each(t.others, (*column).definition)), ", PRIMARY KEY (", all(", ", key), "))", clause(" WITH ", " AND ", options)))
}

func direction(descending bool) string {
	if descending {
		return " DESC"
	}
	return " ASC"
}

func (g *generator) alter(t *table) {
	switch roll := g.IntN(10); {
	case g.sloppy:
		g.add(alter, pick(g,
			seq("ALTER TABLE ", t.name, " ADD ", pick(g, t.columns()...).definition()),
			seq("ALTER TABLE ", t.name, " DROP ", pick(g, t.primaryKey()...).name),
			seq("ALTER TABLE ", t.name, " RENAME ", t.others[0].name, " TO renamed"),
			seq("CREATE TABLE ", t.name, " (k int PRIMARY KEY)")))
	case roll < 2:
		t.countersDeleted = false
		g.add(alter, seq("TRUNCATE ", t.name))
	case roll < 5 && len(t.others) > 1:
		i := g.IntN(len(t.others))
		g.changeColumn(t, t.others[i], seq("ALTER TABLE ", t.name, " DROP ", t.others[i].name))
		if dropped := t.others[i]; !t.counters && t.mayReuseColumnName() && dropped.typ.Kind != types.KindUDT {
			t.dropped = append(t.dropped, dropped)
		}
		t.others = slices.Delete(t.others, i, i+1)
	case roll < 6:
		c, name := pick(g, t.primaryKey()...), g.name()
		g.changeColumn(t, c, seq("ALTER TABLE ", t.name, " RENAME ", c.name, " TO ", name))
		c.name = name
	case roll < 8 && len(g.udts) > 0:
		g.addField(pick(g, g.udts...))
	case mayOutliveInsert(t.hasExpiredInserts):
		c := g.otherColumn(t)
		if len(t.dropped) > 0 {
			c, t.dropped = t.dropped[0], t.dropped[1:]
		}
		t.others = append(t.others, c)
		g.add(alter, seq("ALTER TABLE ", t.name, " ADD ", c.definition()))
	}
}

func (g *generator) addField(udt *types.Type) {
	field, fieldType := fmt.Sprint("n", len(udt.Fields)), g.scalarType(true)
	g.add(alter, seq("ALTER TYPE ", udt.Name, " ADD ", field, " ", fieldType))
	for _, t := range g.tables {
		if slices.ContainsFunc(t.partition, func(c *column) bool { return c.typ.UsesUDT("", udt.Name) }) {
			return // refused, as it would move partitions
		}
	}
	udt = types.UDTOf("", udt.Name, slices.Concat(udt.Fields, []string{field}), slices.Concat(udt.Params, []*types.Type{fieldType}))
	for i := range g.udts {
		g.udts[i] = g.udts[i].WithUDT(udt)
	}
	for _, t := range g.tables {
		for _, c := range slices.Concat(t.columns(), t.dropped) {
			if c.typ.UsesUDT("", udt.Name) {
				c.typ = c.typ.WithUDT(udt)
				delete(g.pools, c.typ.Freeze().String())
			}
		}
	}
}
