package replica

import (
	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/node/link"
)

// Descriptor is what a range says of itself. Its leader publishes it to the layout.
type Descriptor struct {
	Span token.Span
	// Epoch is raised by every split, in both halves.
	Epoch uint64
	// Children are what its own splits gave away, in order. The caller must not change them.
	Children []*peerpb.ChildRange
	// Splitting is set while a split is under way. No change of membership starts then.
	Splitting bool
}

// Descriptor describes the range as of the last command applied.
func (r *Replica) Descriptor() Descriptor {
	stored := r.descriptor.Load()
	return Descriptor{Span: spanOf(stored), Epoch: stored.Epoch, Children: stored.Children, Splitting: r.splitting.Load()}
}

// Span returns the range's tokens. A split narrows it before any row leaves, so rows that were read before a call
// are complete for the span that it returns.
func (r *Replica) Span() token.Span { return spanOf(r.descriptor.Load()) }

func spanOf(d *peerpb.RangeDescriptor) token.Span {
	return token.Span{Start: token.Token(d.Start), End: token.Token(d.End)}
}

// lastChild tells a coordinator of a split that the layout may not show yet.
func (r *Replica) lastChild() []byte {
	children := r.descriptor.Load().Children
	if len(children) == 0 {
		return nil
	}
	encoded, err := children[len(children)-1].MarshalVT()
	mustDecode(err)
	return encoded
}

func (r *Replica) movedResult() *result { return &result{status: link.Moved, payload: r.lastChild()} }

func (r *Replica) holdsRead(read *partition.Read) bool {
	if read.Key != nil {
		return r.Span().Contains(read.Token)
	}
	return read.Span.Empty() || r.Span().Intersect(read.Span) == read.Span
}

func (r *Replica) holdsMutations(encoded []byte) bool {
	for len(encoded) > 0 {
		mutation := r.scratch.next()
		rest, err := partition.DecodeMutation(encoded, mutation)
		if mustDecode(err); !r.Span().Contains(mutation.Token) {
			return false
		}
		encoded = rest
	}
	return true
}
