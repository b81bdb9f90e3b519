package partition

// Filter picks rows by their primary key, for a materialized view. It is stored as JSON.
type Filter struct {
	// Slices are as in a Read.
	Slices     []Slice     `json:"slices,omitempty"`
	Predicates []Predicate `json:"predicates,omitempty"`
}

// Origin is how a view's cells differ from those that they copy, whose timestamp and expiry readers are shown.
// The view's own timestamp is a version, which orders the copies of a row whatever timestamps clients chose.
type Origin struct {
	// Earlier is the version less the original's timestamp.
	Earlier Micros
	// OutlivesSeconds is how much later the original expires, or Never. A copy expires no later than its row's key.
	OutlivesSeconds int64
}

// Never stands for an original that has no TTL.
const Never = -1

// Expires returns when the original expires, or 0, given when its copy does.
func (o Origin) Expires(seconds int64) int64 {
	if o.OutlivesSeconds == Never {
		return 0
	}
	return seconds + o.OutlivesSeconds
}
