package differential

import (
	"math/rand/v2"
	"regexp"
	"slices"

	"flotilla/cql/types"
)

// generator makes the steps of one case. It never sees an answer, so a seed always gives the same steps.
type generator struct {
	*rand.Rand
	steps  []step
	tables []*table
	udts   []*types.Type
	// pools holds the few values of each type that the case uses, so that statements meet each other's data.
	pools map[string][]value
	// names and ttls count those handed out.
	names, ttls int
	// ending is set for the last tenth of the case, and expiring while writes get a TTL of one second.
	ending, expiring bool
	// indexing is set in every other case.
	indexing bool

	// The statement being made: whether it binds values, and whether it may make mistakes and has made one.
	binding, sloppy, slipped bool
	// endingRange is set while the term being made is a range's end.
	endingRange    bool
	partlySelected []*column
	mayNameNoRows  bool
}

// generate returns a case of about the given number of statements.
func generate(seed uint64, index, statements int) []step {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, uint64(index))), pools: map[string][]value{}, indexing: index%2 == 1}
	for range g.IntN(3) {
		g.createType()
	}
	g.createTable(false)
	g.createTable(false)
	g.createTable(g.chance(35))
	if g.indexing {
		for range 6 {
			g.alterIndexes(pick(g, g.tables...))
		}
	}
	for len(g.steps) < statements {
		g.ending = len(g.steps) > statements*9/10
		g.next()
	}
	for _, t := range g.tables {
		g.steps = append(g.steps, readAll(t.name))
	}
	return g.steps
}

func readAll(table string) step {
	return step{action: read, cql: seq("SELECT * FROM ", table), pageSize: wholePage, tables: []string{table}}
}

func (g *generator) next() {
	t := pick(g, g.tables...)
	g.binding, g.sloppy = g.chance(40), g.chance(15)
	switch roll := g.IntN(10_000); {
	case roll < 5:
		g.steps = append(g.steps, step{action: restart})
	case roll < 55:
		g.steps = append(g.steps, step{action: flush})
	case roll < 60:
		g.expire(t)
	case roll < 72:
		g.alter(t)
	case roll < 120 && g.indexing:
		g.alterIndexes(t)
	case roll < 900:
		g.batch(t)
	case roll < 5200:
		g.add(write, g.write(t, writeStyle{conditional: g.conditional(t), alone: true}))
	default:
		g.read(t)
	}
}

// expire writes cells that soon expire, and looks at nothing until they have.
func (g *generator) expire(t *table) {
	g.expiring, g.sloppy = true, false
	for range 10 {
		g.add(write, g.write(t, writeStyle{}))
	}
	g.expiring = false
	g.steps = append(g.steps, step{action: awaitExpiry})
}

var tableName = regexp.MustCompile(`\bt\d\b`)

// add appends a statement, and returns it for adjusting.
func (g *generator) add(a action, cql *phrase) *step {
	s := step{action: a, cql: cql, pageSize: wholePage, expiring: g.expiring, slipped: g.slipped, mayNameNoRows: g.mayNameNoRows}
	g.slipped, g.mayNameNoRows = false, false
	s.tables = slices.Compact(tableName.FindAllString(cql.scripted(), -1))
	if a != alter && g.binding && g.chance(15) {
		s.transport = asPrepared
	}
	g.steps = append(g.steps, s)
	return &g.steps[len(g.steps)-1]
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

// slip reports whether to make a mistake here. It may turn out to be valid CQL.
func (g *generator) slip() bool {
	slips := g.sloppy && g.chance(8)
	g.slipped = g.slipped || slips
	return slips
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// sample returns between least and most of the choices, in any order.
func sample[T any](g *generator, choices []T, least, most int) (chosen []T) {
	for _, i := range g.Perm(len(choices))[:min(len(choices), least+g.IntN(most-least+1))] {
		chosen = append(chosen, choices[i])
	}
	return chosen
}

// repeat returns between least and most results of produce.
func repeat[T any](g *generator, least, most int, produce func() T) (results []T) {
	for range least + g.IntN(most-least+1) {
		results = append(results, produce())
	}
	return results
}

func each[T, U any](items []T, convert func(T) U) (results []U) {
	for _, item := range items {
		results = append(results, convert(item))
	}
	return results
}
