package access

import (
	"context"
	"errors"
	"net/netip"
	"runtime"
	"sync"
	"time"

	"flotilla/api/pause"
	"flotilla/cql/cqlerr"
)

const (
	// An address may try this many passwords for a name at once, and then one in each guessInterval.
	freeGuesses   = 5
	guessInterval = time.Second
	// After bcrypt has refused a password, the address and the node rest. So failures take about a fifth of a
	// core for one address, and half of each slot for any number of them.
	addressRest = 250 * time.Millisecond
	slotRest    = 60 * time.Millisecond
	// Drivers give a new connection five seconds.
	loginPatience = 4 * time.Second
)

var errThrottled = cqlerr.New(cqlerr.Overloaded, "Too many logins are failing or waiting, so this one was not checked: try again")

// throttle paces logins. It counts by address, never by role alone, which would let anyone lock a user out.
type throttle struct {
	// slots bound how many hashes are computed at once. An address has one place in their queue.
	slots turn

	mutex     sync.Mutex
	addresses recent[netip.Addr, turn]
	guessers  recent[attempt, *guesser]
}

// guess is a password, and the hash that it is tried against.
type guess struct {
	password digest
	hash     string
}

// guesser is one address's record for one name. Whoever has its turn owns it.
type guesser struct {
	turn turn
	// paidUntil runs ahead of the clock by a guessInterval for each recent failure.
	paidUntil time.Time
	lastWrong guess
}

// turn is a semaphore that serves in order of arrival.
type turn chan struct{}

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return errThrottled
	}
}

func (t turn) leave() { <-t }

func newThrottle() *throttle { return &throttle{slots: make(turn, max(1, runtime.GOMAXPROCS(0)/4))} }

// network returns what one client may be taken to own: an IPv4 address, or an IPv6 /64.
func network(client netip.Addr) netip.Addr {
	if client = client.Unmap(); client.Is6() {
		return netip.PrefixFrom(client, 64).Masked().Addr()
	}
	return client
}

// guess calls check when the address may try another password for the name, and counts errBadLogin against it.
func (t *throttle) guess(ctx context.Context, a attempt, tried guess, check func() error) error {
	a.client = netip.AddrPortFrom(network(a.client.Addr()), 0)
	t.mutex.Lock()
	g := t.guessers.get(a)
	if g == nil {
		g = &guesser{turn: make(turn, 1)}
		t.guessers.put(a, g)
	}
	t.mutex.Unlock()
	if err := g.turn.take(ctx); err != nil {
		return err
	}
	// A program with an outdated password learns nothing by trying it again. It waits aside, so that it does
	// not use up the guesses of its neighbours.
	if g.lastWrong == tried {
		g.turn.leave()
		pause.For(ctx, guessInterval)
		return errBadLogin
	}
	defer g.turn.leave()
	if wait := time.Until(g.paidUntil.Add(-(freeGuesses - 1) * guessInterval)); wait > 0 && !pause.For(ctx, wait) {
		return errThrottled
	}
	err := check()
	// A check that was turned away has still shown that the password is not the remembered one.
	if err != nil {
		if now := time.Now(); g.paidUntil.Before(now) {
			g.paidUntil = now
		}
		g.paidUntil = g.paidUntil.Add(guessInterval)
	}
	if errors.Is(err, errBadLogin) {
		g.lastWrong = tried
	}
	return err
}

// compute runs verify when there is CPU for it, and returns errBadLogin if it says no.
func (t *throttle) compute(ctx context.Context, client netip.Addr, verify func() bool) error {
	client = network(client)
	t.mutex.Lock()
	address := t.addresses.get(client)
	if address == nil {
		address = make(turn, 1)
		t.addresses.put(client, address)
	}
	t.mutex.Unlock()
	if err := address.take(ctx); err != nil {
		return err
	}
	if err := t.slots.take(ctx); err != nil {
		address.leave()
		return err
	}
	if !verify() {
		time.AfterFunc(slotRest, t.slots.leave)
		time.AfterFunc(addressRest, address.leave)
		return errBadLogin
	}
	t.slots.leave()
	address.leave()
	return nil
}
