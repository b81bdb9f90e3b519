package faults

import (
	"time"

	"flotilla/cmd/flotilla/inject"
)

func (s *strike) cutOneWay(from, to []int) (mend func()) {
	s.cluster.changeLinks(from, to, func(l *inject.Link) { l.Cut = true })
	return func() { s.cluster.changeLinks(from, to, func(l *inject.Link) { l.Cut = false }) }
}

// cutWhile parts two sets of nodes for as long as during takes.
func (s *strike) cutWhile(a, b []int, during func()) {
	defer s.cutOneWay(a, b)()
	defer s.cutOneWay(b, a)()
	during()
}

func (s *strike) wait() { time.Sleep(s.Lasts) }

func (s *strike) isolate() {
	s.describe("%s", named(s.victims()))
	s.cutWhile(s.victims(), s.rest(), s.wait)
}

func (s *strike) oneWay() {
	from, to := s.victims(), pick(s, s.rest(), s.others()[:1])
	if pick(s, true, false) {
		from, to = to, from
	}
	s.describe("nothing passes from %s to %s", named(from), named(to))
	defer s.cutOneWay(from, to)()
	s.wait()
}

func (s *strike) bridge() {
	s.describe("%s reach only the third", named(s.others()))
	s.cutWhile(s.others()[:1], s.others()[1:], s.wait)
}

// flap cuts off one node after another, for times on both sides of the election timeout.
func (s *strike) flap() {
	var order []int
	for left := s.Lasts + time.Second; left > 0; s.Victim = s.rand.IntN(Nodes) {
		cut, mended := between(s.rand, 100, 1500), between(s.rand, 50, 300)
		s.cutWhile(s.victims(), s.rest(), func() { time.Sleep(cut) })
		time.Sleep(mended)
		order, left = append(order, s.Victim), left-cut-mended
	}
	s.describe("%s in turn", named(order))
}

func (s *strike) setDelay(from []int, delay time.Duration) {
	s.cluster.changeLinks(from, anyNode, func(l *inject.Link) { l.Delay = delay })
}

func (s *strike) delay() {
	from, delay := pick(s, s.victims(), everyNode), between(s.rand, 10, 150)
	s.describe("%v from %s", delay, named(from))
	s.setDelay(from, delay)
	s.wait()
	s.setDelay(from, 0)
}

func (s *strike) lose() {
	from, percent := pick(s, s.victims(), everyNode), 5+s.rand.IntN(25)
	s.describe("%d%% from %s", percent, named(from))
	s.cluster.changeLinks(from, anyNode, func(l *inject.Link) { l.Loss = float64(percent) / 100 })
	s.wait()
	s.cluster.changeLinks(from, anyNode, func(l *inject.Link) { l.Loss = 0 })
}
