package differential

import (
	"fmt"
	"slices"

	"flotilla/cql/types"
)

// index is one that the case has asked for. The servers may have refused it.
type index struct {
	name   string
	column *column
	part   string
	// attached marks a storage-attached one.
	attached bool
	// creation is the statement that asked for it.
	creation string
}

// changeColumn drops or renames a column, which it first frees of its indexes.
func (g *generator) changeColumn(t *table, c *column, statement *phrase) {
	t.indexes = slices.DeleteFunc(t.indexes, func(x index) bool {
		if x.column == c {
			g.add(alter, seq("DROP INDEX IF EXISTS ", x.name))
		}
		return x.column == c
	})
	g.add(alter, statement)
}

// alterIndexes creates an index, on whatever rows the table has by now, or drops one.
func (g *generator) alterIndexes(t *table) {
	if len(t.indexes) > 0 && g.chance(20) {
		i := g.IntN(len(t.indexes))
		g.add(alter, seq("DROP INDEX ", t.indexes[i].name))
		t.indexes = slices.Delete(t.indexes, i, i+1)
		return
	}
	c := pick(g, slices.Concat(t.columns(), t.others)...)
	g.names++
	x := index{name: fmt.Sprint("i", g.names), column: c, part: g.indexedPart(c.typ), attached: g.chance(65)}
	if !mayIndex(x) {
		return
	}
	target, kind := c.name, ""
	if x.part != "" {
		target = x.part + "(" + target + ")"
	}
	if x.attached {
		kind = " USING 'sai'"
		if c.typ.IsString() && !c.isKey() && g.chance(40) {
			kind += " WITH OPTIONS = {" + pick(g, "'case_sensitive': 'false'", "'normalize': 'true'", "'case_sensitive': 'false', 'ascii': 'true'") + "}"
		}
	}
	x.creation = fmt.Sprint("CREATE INDEX ", x.name, " ON ", t.name, " (", target, ")", kind)
	t.indexes = append(t.indexes, x)
	g.add(alter, seq(x.creation))
	g.steps = append(g.steps, step{action: awaitIndexes})
}

func (c *column) isKey() bool { return c.keys != nil }

func (g *generator) indexedPart(t *types.Type) string {
	switch {
	case g.chance(4):
		return pick(g, "", "keys", "values", "entries", "full")
	case !t.IsCollection():
		return ""
	case t.Frozen:
		return "full"
	case t.Kind == types.KindMap:
		return pick(g, "", "keys", "values", "entries")
	}
	return pick(g, "", "values")
}

// indexedFilters restricts one or two indexed columns, mostly in the way that their indexes serve.
func (g *generator) indexedFilters(t *table, keyed bool) (filters []*phrase) {
	var restricted []*column
	for _, x := range sample(g, t.indexes, 1, pick(g, 1, 1, 2)) {
		c := x.column
		if slices.Contains(restricted, c) || slices.Contains(t.partition, c) && (keyed || len(t.partition) == 1) {
			continue
		}
		restricted = append(restricted, c)
		switch typ := c.typ; {
		case g.chance(10):
			filters = append(filters, g.filter(c)...)
		case typ.Kind == types.KindMap && typ.MultiCell() && x.part == "keys":
			filters = append(filters, seq(c.name, " CONTAINS KEY ", g.termOf(typ.Params[0])))
		case typ.Kind == types.KindMap && typ.MultiCell() && x.part == "entries":
			filters = append(filters, seq(c.name, "[", g.termOf(typ.Params[0]), "] = ", g.termOf(typ.Params[1])))
		case typ.IsCollection() && typ.MultiCell():
			filters = append(filters, seq(c.name, " CONTAINS ", g.termOf(typ.Params[len(typ.Params)-1])))
		case x.attached && len(typ.Params) == 0 && g.chance(40):
			filters = append(filters, g.bounds(c)...)
		default:
			filters = append(filters, g.equal(c))
		}
	}
	return filters
}
