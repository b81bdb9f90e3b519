package run

import "bytes"

// Inherit has a merge's new segment take over the stored bytes of an input's, if it has just one entry and they are
// the very same.
func (b Built) Inherit(inputs []*Run, source Source) {
	if b.Stats.Entries != 1 {
		return
	}
	for _, r := range inputs {
		i := r.Search(b.First)
		if i == len(r.Segments) {
			continue
		}
		// As its only key is b's, the old segment leaves its run in the step that adds b.
		if old := r.Segments[i]; old.Layout == b.Layout && bytes.Equal(old.load(source).data, b.Bytes) {
			b.Inherited = old.Home()
			return
		}
	}
}
