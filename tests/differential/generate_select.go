package differential

import (
	"slices"
	"strings"

	"flotilla/cql/types"
)

func (g *generator) read(t *table) {
	g.partlySelected = nil
	distinct, keyed := g.chance(7), g.chance(60)
	var partitions, rows, filters []*phrase
	if keyed {
		partitions = g.exact(t.partition, 25)
	} else if g.chance(35) {
		partitions = g.tokenRange(t)
	}
	filtering := g.chance(25)
	if (keyed && g.chance(55) || filtering && g.chance(25)) && !distinct || g.slip() {
		rows = g.clusteringRange(t, 25)
	}
	if filtering {
		candidates := t.columns()
		if distinct && !g.slip() {
			candidates = slices.Concat(t.partition, t.statics())
		}
		if keyed && !g.slip() || !keyed && !mayFilterPartitionKey(len(partitions)) {
			candidates = candidates[len(t.partition):]
		}
		filtered := sample(g, candidates, 1, pick(g, 1, 1, 2))
		filters = slices.Concat(each(filtered, g.filter)...)
		// An empty partition key is a mistake, and lies outside any token range.
		isEmpty := func(v value) bool { return len(v.bytes) == 0 }
		if key := t.partition[0]; !keyed && partitions != nil && slices.Contains(filtered, key) && slices.ContainsFunc(g.pool(key.typ), isEmpty) {
			g.slipped, g.mayNameNoRows = true, true
		}
	}

	if len(t.indexes) > 0 && !distinct && g.chance(45) {
		if keyed = keyed && g.chance(40); !keyed && len(partitions) > 0 {
			partitions = pick(g, nil, nil, g.tokenRange(t))
		}
		rows, filters = pick(g, nil, nil, nil, rows), g.indexedFilters(t, keyed || !mayFilterPartitionKey(len(partitions)))
	}

	json, grouped, limited := g.chance(8), g.chance(12), g.chance(25)
	wildcard := seq("*")
	selectors := wildcard
	switch {
	case distinct && !g.slip():
		selectors = names(slices.Concat(t.partition, sample(g, t.statics(), 0, 2)))
	case grouped && g.chance(80) || g.chance(8):
		selectors = some(", ", repeat(g, 1, 3, func() *phrase { return g.aggregate(t) }))
	case g.chance(55):
		selectors = some(", ", repeat(g, 1, 4, func() *phrase { return g.selector(t, json) }))
	}
	when := func(wanted bool, parts ...any) *phrase {
		if !wanted {
			return nil
		}
		return optional(parts...)
	}
	limit := func() *phrase { return g.term(integer(types.Int, pick(g, 1, 1, 2, 3, 5, 20))) }
	groups := t.primaryKey()[:len(t.partition)+g.IntN(len(t.clustering)+1)]
	if g.slip() || keyed && g.chance(20) {
		groups = groups[g.IntN(len(groups)):]
	}
	ordered := len(t.clustering) > 0 && (keyed && g.chance(30) || g.slip())
	several := strings.Contains(all("", slices.Concat(partitions, filters)).scripted(), " IN ")
	ordered = ordered && (!several || mayOrderPartitions(json, selectors == wildcard))
	added := g.add(read, seq("SELECT ", when(json, "JSON "), when(distinct, "DISTINCT "), selectors, " FROM ", t.name,
		g.where(partitions, rows, filters),
		when(grouped, " GROUP BY ", names(groups)),
		when(ordered, " ORDER BY ", g.order(t)),
		when(!distinct && g.chance(12) || g.slip(), " PER PARTITION LIMIT ", limit()),
		when(limited, " LIMIT ", limit()),
		when(filtering != g.slip(), " ALLOW FILTERING")))
	added.indexed, added.lossyIndexes = len(t.indexes) > 0, t.lossyIndexes(added.cql)
	added.pageSize = pick(g, 0, 1, 1, 2, 3, 7, wholePage, wholePage)
	// Whether rows of several partitions may be ordered depends on the page size, so both servers get the same.
	if ordered && several {
		added.pageSize, added.sortsAndLimits = pick(g, 0, 0, 0, wholePage), limited
	}
}

func (g *generator) order(t *table) *phrase {
	columns, reversed := t.clustering[:min(len(t.clustering), 1+g.IntN(3))], g.chance(70)
	if len(columns) > 1 && g.chance(10) {
		columns = columns[1:]
	}
	return all(", ", each(columns, func(c *column) *phrase {
		return seq(g.columnName(t, c), direction(c.descending != reversed != g.slip()))
	}))
}

func (g *generator) aggregate(t *table) *phrase {
	c := pick(g, t.columns()...)
	functions := []string{"count", "min", "max"}
	if c.typ.IsNumber() || g.slip() {
		functions = append(functions, "sum", "sum")
		if g.mayApply("avg", c) {
			functions = append(functions, "avg", "avg")
		}
	}
	switch roll := g.IntN(10); {
	case roll < 2:
		return seq(pick(g, "count(*)", "count(1)"))
	case roll < 4:
		return seq(c.name)
	case roll < 5 && t.timing == alwaysStamped:
		return seq(pick(g, "min", "max"), "(maxwritetime(", pick(g, t.others...).name, "))")
	}
	return seq(pick(g, functions...), "(", c.name, ")")
}

func (g *generator) selector(t *table, json bool) *phrase {
	c := pick(g, t.columns()...)
	switch roll := g.IntN(100); {
	case roll < 35:
		return seq(g.columnName(t, c))
	case roll < 40:
		return seq(c.name, " AS ", g.name())
	case roll < 44:
		return seq("token(", names(t.partition), ")")
	case roll < 49:
		return toJSON(pick(g, "toJson", "to_json"), c.name, g.name())
	case roll < 60 && t.timing == alwaysStamped:
		return seq(pick(g, "writetime(", "writetime(", "maxwritetime("), g.columnName(t, pick(g, t.others...)), ")")
	case roll < 66 && !json && !t.counters: // The comparison must see a TTL to allow for its ticking.
		return seq("ttl(", g.columnName(t, pick(g, t.others...)), ")")
	}
	if g.slip() {
		return g.computed(t, c, pick(g, t.columns()...).typ)
	}
	return g.computed(t, c, c.typ)
}

// computed applies to a column something that suits its type.
func (g *generator) computed(table *table, c *column, t *types.Type) *phrase {
	name := c.name
	call := func(functions ...string) *phrase {
		if function := pick(g, functions...); g.mayApply(function, c) {
			return seq(function, "(", name, ")")
		}
		return seq(name)
	}
	cast := func(targets ...string) *phrase {
		if target := pick(g, targets...); g.mayApply(target, c) {
			return seq("CAST(", name, " AS ", target, ")")
		}
		return seq(name)
	}
	switch {
	case t.IsNumber():
		operand := seq("(", t, ")", g.value(t).literal)
		if other := pick(g, table.columns()...); other.typ.IsNumber() && mayCombine(c.typ, other.typ) {
			operand = seq(other.name)
		}
		return pick(g,
			seq(name, pick(g, " + ", " - ", " * ", " / ", " % "), operand), seq("-", name), call("abs", "round"),
			cast("tinyint", "smallint", "int", "bigint", "varint", "float", "double", "decimal", "text"))
	case t.Kind == types.KindTimestamp || t.Kind == types.KindDate:
		return pick(g, call("to_unix_timestamp", "to_date", "to_timestamp"), cast("text", "date", "timestamp"),
			seq(name, pick(g, " + ", " - "), pick(g, "1d", "1mo", "1y", "36h")))
	case t.Kind == types.KindTimeUUID:
		return pick(g, call("to_unix_timestamp", "to_date", "to_timestamp"), cast("text", "date", "timestamp"))
	case t.Kind == types.KindUDT:
		field, _ := g.part(name, t)
		return field
	case t.Kind == types.KindList || t.IsCollection() && !g.maySelectPart(c):
		return call("collection_count", "collection_min", "collection_max")
	case t.IsCollection():
		g.partlySelected = append(g.partlySelected, c)
		end := func() *phrase { return seq(g.value(t.Params[0]).literal) }
		function := call("collection_count", "collection_min", "collection_max")
		if t.Kind == types.KindMap {
			function = call("collection_count", "map_keys", "map_values")
		}
		element, _ := g.part(name, t)
		selected := pick(g, function, element, element, seq(name, "[", end(), " .. ", end(), "]"),
			pick(g, seq(name, "[", end(), " ..]"), seq(name, "[.. ", end(), "]")))
		if !mayTitleBy(t.Params[0]) {
			return seq(selected, " AS ", g.name())
		}
		return selected
	case len(t.Params) > 0 || t.Kind == types.KindBlob:
		return pick(g, seq("[", name, "]"), seq("(", name, ", ", pick(g, table.columns()...).name, ")"))
	}
	return pick(g, cast("text", "ascii"), call(t.String()+"_as_blob"))
}
