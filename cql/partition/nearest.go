package partition

import (
	"encoding/binary"
	"iter"
	"math"

	"flotilla/cql/schema"
	"flotilla/cql/types"
)

// MaxNearest is Cassandra's bound on the LIMIT of a search by vector.
const MaxNearest = 1000

// Nearest turns a Read into a search for the Count rows whose vectors are nearest to one. The page then holds
// Neighbours, and has no Next.
type Nearest struct {
	// Column has a vector index.
	Column schema.ColumnID
	Vector []byte
	Count  int
}

// Neighbour is a row that a search found. In a page it is four values, in the order of its fields.
type Neighbour struct {
	// Score is higher for a nearer row.
	Score           float64
	Key, Clustering []byte
	// Outputs is the row as a page of a plain Read holds it. It is nil if the page had no room: search that row alone.
	Outputs []byte
}

// AppendNeighbour adds a row to the page of a search.
func (p *Page) AppendNeighbour(n *Neighbour) {
	var score [8]byte
	binary.BigEndian.PutUint64(score[:], math.Float64bits(n.Score))
	p.AppendRow(score[:], n.Key, n.Clustering, n.Outputs)
}

// Neighbours yields the rows of a search's page, uncopied.
func (p *Page) Neighbours() iter.Seq[Neighbour] {
	return func(yield func(Neighbour) bool) {
		for row := range p.All(4) {
			if !yield(Neighbour{math.Float64frombits(uint64(types.DecodeBigint(row[0]))), row[1], row[2], row[3]}) {
				return
			}
		}
	}
}

func appendNearest(dst []byte, n *Nearest) []byte {
	return appendNumber(appendBytes(appendNumber(dst, n.Column), n.Vector), n.Count)
}

func (d *decoder) nearest(n *Nearest) {
	*n = Nearest{Column: d.column(), Vector: d.bytes(), Count: int(d.number(MaxNearest))}
	d.require(n.Count > 0)
}
