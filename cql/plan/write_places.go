package plan

import (
	"bytes"

	"flotilla/cql/schema"
)

// placeIndex finds a partition, or a row, in a list that only grows. Nearly all such lists are short, and are
// searched without allocating. A long one gets a map, or a large batch would take quadratic time.
type placeIndex map[hashedPlace]int

// place is a partition key or a clustering key.
type place struct {
	table schema.TableID
	key   []byte
}

type hashedPlace struct {
	table schema.TableID
	key   string
}

const maxLinearSearch = 32

// find returns the position of wanted among count places, or count if it is not there.
func (index *placeIndex) find(count int, at func(int) place, wanted place) (position int, found bool) {
	if count <= maxLinearSearch {
		for i := range count {
			if p := at(i); p.table == wanted.table && bytes.Equal(p.key, wanted.key) {
				return i, true
			}
		}
		return count, false
	}
	if *index == nil {
		*index = placeIndex{}
	}
	for i := len(*index); i < count; i++ {
		p := at(i)
		(*index)[hashedPlace{p.table, string(p.key)}] = i
	}
	if position, found = (*index)[hashedPlace{wanted.table, string(wanted.key)}]; found {
		return position, true
	}
	return count, false
}
