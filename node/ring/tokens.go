package ring

import (
	"cmp"
	"slices"

	"flotilla/api/peerpb"
	"flotilla/api/token"
)

// claim is one member's token. Drivers give the member all from the token before it.
type claim struct {
	token  int64
	member *peerpb.Member
}

// claims returns the members' tokens in ring order.
func claims(members []*peerpb.Member) (all []claim) {
	for _, member := range members {
		for _, t := range member.Tokens {
			all = append(all, claim{t, member})
		}
	}
	slices.SortFunc(all, func(a, b claim) int { return cmp.Compare(a.token, b.token) })
	return all
}

// ringOrder returns the members in the order in which a driver meets them, going round the ring from a token.
func ringOrder(all []claim, from int64) (members []*peerpb.Member) {
	first, _ := slices.BinarySearchFunc(all, from, func(c claim, t int64) int { return cmp.Compare(c.token, t) })
	for i := range all {
		if member := all[(first+i)%len(all)].member; !slices.Contains(members, member) {
			members = append(members, member)
		}
	}
	return members
}

// chooseTokens gives a newcomer an even share of the ring, in pieces from the members that own the most.
func chooseTokens(layout *peerpb.Layout, newcomer *peerpb.Member) {
	others := staying(layout)
	wanted := 1 / float64(len(others)+1)
	for left := tokensPerNode; left > 0; left-- {
		start, share := widestOfRichest(claims(append(slices.Clip(others), newcomer)), newcomer)
		share = min(wanted/float64(left), share*3/4)
		chosen := nearbyBoundary(layout, start+int64(share*(1<<64)), share/4)
		for chosen == int64(token.Min) || isToken(layout, chosen) || slices.Contains(newcomer.Tokens, chosen) {
			chosen++
		}
		newcomer.Tokens = append(newcomer.Tokens, chosen)
		wanted -= shareBetween(start, chosen)
	}
	slices.Sort(newcomer.Tokens)
}

// shareBetween goes round the end of the ring if it must.
func shareBetween(start, end int64) float64 { return float64(uint64(end-start)) / (1 << 64) }

// widestOfRichest returns the widest stretch of the member that owns the most, leaving one member out.
func widestOfRichest(all []claim, except *peerpb.Member) (start int64, share float64) {
	before := func(i int) int64 { return all[(i+len(all)-1)%len(all)].token }
	owned := map[*peerpb.Member]float64{}
	for i, c := range all {
		owned[c.member] += shareBetween(before(i), c.token)
	}
	start, share = int64(token.Min), 1 // if nobody else has a token
	var most float64
	for i, c := range all {
		width := shareBetween(before(i), c.token)
		if c.member != except && cmp.Or(cmp.Compare(owned[c.member], most), cmp.Compare(width, share)) > 0 {
			start, share, most = before(i), width, owned[c.member]
		}
	}
	return start, share
}

// nearbyBoundary prefers a boundary that is there already. That saves a split, and as ranges never merge, it keeps
// a cluster that grows and shrinks from gaining ever more of them.
func nearbyBoundary(layout *peerpb.Layout, ideal int64, within float64) int64 {
	chosen := ideal
	for _, r := range layout.Ranges {
		if distance := min(shareBetween(ideal, r.End), shareBetween(r.End, ideal)); distance < within && !isToken(layout, r.End) {
			chosen, within = r.End, distance
		}
	}
	return chosen
}

func isToken(layout *peerpb.Layout, t int64) bool {
	return slices.ContainsFunc(layout.Members, func(m *peerpb.Member) bool { return slices.Contains(m.Tokens, t) })
}

// UncutTokens returns the members' tokens at which no range ends yet, in ring order.
func UncutTokens(layout *peerpb.Layout) (tokens []token.Token) {
	for _, c := range claims(staying(layout)) {
		byEnd := func(r *peerpb.Range, t int64) int { return cmp.Compare(r.End, t) }
		if _, cut := slices.BinarySearchFunc(layout.Ranges, c.token, byEnd); !cut {
			tokens = append(tokens, token.Token(c.token))
		}
	}
	return tokens
}
