package replica

import (
	"flotilla/api/token"
	"flotilla/raftgroup"
)

// Descriptor is what a range says of itself. Its leader publishes it to the layout.
type Descriptor struct {
	Span token.Span
	// Epoch is raised by every split, in both halves.
	Epoch uint64
	// Child is the range that took the rest of the span at the last split.
	Child raftgroup.GroupID
	// Splitting is set while a split is under way. No change of membership starts then.
	Splitting bool
}

// Descriptor describes the range as of the last command applied.
func (r *Replica) Descriptor() Descriptor {
	return Descriptor{Span: r.config.Span, Epoch: r.config.Epoch}
}
