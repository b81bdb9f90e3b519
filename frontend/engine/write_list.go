package engine

import (
	"bytes"
	"slices"
	"sync"

	"flotilla/cql/partition"
	"flotilla/cql/plan"
)

// One write must not fill the queues that other calls share.
const maxListLookupsAtOnce = 32

// writeAfter reads the lists that the write depends on, and then sends it. It blocks.
func (c *Call) writeAfter(lookups []*plan.ListLookup, bound *plan.BoundWrite) {
	defer c.guard().catch()
	for group := range slices.Chunk(lookups, maxListLookupsAtOnce) {
		if err := c.resolveLists(group); err != nil {
			c.endWrite(partition.Outcome{}, err)
			return
		}
	}
	c.sendWrite(bound)
}

func (c *Call) resolveLists(lookups []*plan.ListLookup) error {
	pages, errs := make([]partition.Page, len(lookups)), make([]error, len(lookups))
	var pending sync.WaitGroup
	pending.Add(len(lookups))
	for i, lookup := range lookups {
		c.read(&lookup.Read, func(page partition.Page, err error) {
			pages[i], errs[i] = partition.Page{Rows: bytes.Clone(page.Rows), Count: page.Count}, err
			pending.Done()
		})
	}
	pending.Wait()
	for i, lookup := range lookups {
		if errs[i] != nil {
			return errs[i]
		}
		if err := lookup.Resolve(pages[i]); err != nil {
			return err
		}
	}
	return nil
}
