package coordinator

import (
	"errors"
	"fmt"

	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/node/link"
)

// finish hands the answer to whoever asked, and ends the request.
func (r *request) finish(payload []byte, err error) {
	onWrite, onRead, onPayload := r.onWrite, r.onRead, r.onPayload
	*r = request{}
	requests.Put(r)
	switch {
	case onRead != nil:
		var page partition.Page
		if err == nil {
			_, err = partition.DecodePage(payload, &page)
		}
		onRead(page, err)
	case onWrite != nil:
		var outcome partition.Outcome
		if len(payload) > 0 {
			_, err = partition.DecodeOutcome(payload, &outcome)
		}
		onWrite(outcome, err)
	default:
		onPayload(payload, err)
	}
}

// fail ends r with an error that says that nothing was applied, unless an earlier attempt may have been.
// Invalid is exempt: it is the recorded result of the command itself.
func (c *Coordinator) fail(r *request, err error) {
	if r.unknown && r.onRead == nil && cqlerr.From(err).Code != cqlerr.Invalid {
		c.giveUp(r)
		return
	}
	r.finish(nil, err)
}

// refusal is the error of a Refused call. A replica knows nothing of the client's request, which a timeout describes.
func (r *request) refusal(payload []byte) error {
	err := link.DecodeRefusal(payload)
	if err.Code == cqlerr.WriteTimeout {
		err.Consistency, err.Required, err.WriteType = uint16(r.consistency), int32(r.route.majority()), r.writeKind.String()
	}
	return err
}

// giveUp ends a request that got no answer. Drivers resend after Unavailable and Overloaded without asking
// whether that is safe, so those are only for a write that no replica accepted.
func (c *Coordinator) giveUp(r *request) {
	alive, required := c.alive(r.route), r.route.majority()
	if needsAll(r.consistency) {
		required = len(r.route.replicas)
	}
	err := &cqlerr.Error{Consistency: uint16(r.consistency), Required: int32(required)}
	cause := fmt.Sprintf("range %d gave no answer within %v", r.route.group, r.timeout)
	if alive < required {
		cause = fmt.Sprintf("range %d needs %d of its %d replicas and has %d", r.route.group, required, len(r.route.replicas), alive)
	}
	switch {
	case r.unknown && r.onRead == nil:
		err.Code, err.WriteType = cqlerr.WriteTimeout, r.writeKind.String()
		err.Message = "the write may or may not be applied: " + cause
	case r.last == link.Busy:
		err.Code = cqlerr.Overloaded
		err.Message = fmt.Sprintf("range %d has more requests than it can serve, and this one was not applied: send fewer at once", r.route.group)
	case alive >= required && r.onRead != nil:
		err.Code, err.Message = cqlerr.ReadTimeout, "the read timed out: "+cause
	default:
		err.Code, err.Received = cqlerr.Unavailable, int32(min(alive, required-1))
		err.Message = fmt.Sprintf("cannot serve consistency level %v: %s", r.consistency, cause)
	}
	r.finish(nil, err)
}

// partlyApplied turns the failure of one part of a write into that of the whole, of which other parts may
// have applied.
func partlyApplied(consistency partition.Consistency, kind partition.WriteKind, err error) error {
	cause := cqlerr.From(err)
	if cause.Code == cqlerr.WriteTimeout || cause.Code == cqlerr.Invalid {
		return err
	}
	if errors.Is(err, partition.ErrStaleSchema) {
		cause.Message = "a table was dropped or truncated meanwhile"
	}
	return &cqlerr.Error{
		Code: cqlerr.WriteTimeout, Message: "only some of the write's partitions may be applied: " + cause.Message,
		Consistency: uint16(consistency), Required: max(cause.Required, 1), WriteType: kind.String(),
	}
}
