package differential

import (
	"fmt"
	"slices"
	"strings"

	"flotilla/tests/differential/wire"
)

type action int

const (
	read action = iota
	write
	alter // any change of schema, and TRUNCATE
	flush
	restart
	awaitExpiry
	awaitIndexes
)

type transport int

const (
	asQuery transport = iota
	asPrepared
	asBatchMessage
)

// step is a statement, or something that happens between statements.
type step struct {
	action    action
	cql       *phrase
	transport transport
	batchKind wire.BatchKind
	// pageSize is Flotilla's. Zero turns paging off on both sides.
	pageSize int
	// tables names those that the statement uses.
	tables []string
	// expiring marks a write whose effect is about to expire.
	expiring bool
	// indexed marks a read of a table that has indexes.
	indexed bool
	// lossyIndexes holds those that Cassandra may use for the read, and may have lost rows from.
	lossyIndexes []index
	// slipped marks a statement that may have a mistake in it.
	slipped bool
	// mayNameNoRows marks one that may name no rows at all, and sortsAndLimits one that keeps the first of several partitions' rows.
	mayNameNoRows, sortsAndLimits bool
}

// phrase is a piece of a statement: a tree that says which parts the shrinker may leave out. It never changes.
type phrase struct {
	// text is a leaf's CQL. Where the leaf is sent in another way, it says the same.
	text string
	// bound is sent for a marker, and timestamp as the request's default.
	bound     *wire.Value
	timestamp int64

	children  []*phrase
	separator string
	// spare is how many of the children may be left out.
	spare int
	// isBatch marks the list of a batch's statements.
	isBatch bool
}

// seq joins phrases, and anything else as fmt prints it.
func seq(parts ...any) *phrase {
	p := &phrase{}
	for _, part := range parts {
		child, ok := part.(*phrase)
		if !ok {
			child = &phrase{text: fmt.Sprint(part)}
		}
		if child != nil {
			p.children = append(p.children, child)
		}
	}
	return p
}

// optional is a seq that the statement can do without.
func optional(parts ...any) *phrase { return &phrase{children: []*phrase{seq(parts...)}, spare: 1} }

// all joins items that are all needed.
func all(separator string, items []*phrase) *phrase {
	return &phrase{children: items, separator: separator}
}

// some joins items of which one is enough.
func some(separator string, items []*phrase) *phrase {
	return &phrase{children: items, separator: separator, spare: len(items) - 1}
}

// clause is a keyword and its items, or nothing if there are none.
func clause(keyword, separator string, items []*phrase) *phrase {
	if len(items) == 0 {
		return nil
	}
	return optional(keyword, some(separator, items))
}

// render joins what spell makes of each leaf.
func (p *phrase) render(spell func(leaf *phrase) string) string {
	var text strings.Builder
	var walk func(*phrase)
	walk = func(p *phrase) {
		if len(p.children) == 0 {
			text.WriteString(spell(p))
		}
		for i, child := range p.children {
			if i > 0 {
				text.WriteString(p.separator)
			}
			walk(child)
		}
	}
	walk(p)
	return text.String()
}

// request returns what is sent.
func (p *phrase) request() (statement wire.Statement, timestamp int64) {
	statement.Text = p.render(func(leaf *phrase) string {
		switch {
		case leaf.bound != nil:
			statement.Values = append(statement.Values, *leaf.bound)
			return "?"
		case leaf.timestamp != 0:
			timestamp = leaf.timestamp
			return ""
		}
		return leaf.text
	})
	return statement, timestamp
}

func (p *phrase) batchStatements() (statements []wire.Statement) {
	list := p.children[slices.IndexFunc(p.children, func(child *phrase) bool { return child.isBatch })]
	for _, child := range list.children {
		statement, _ := child.request()
		statements = append(statements, statement)
	}
	return statements
}
