package replica

import (
	"encoding/json"

	"flotilla/api/peerpb"
	"flotilla/cql/schema"
	"flotilla/node/command"
)

// Tend makes a leader propose the work that no client asks for. Call it when the catalog or the leader
// changes, and now and then to retry. It does not block.
func (r *Replica) Tend(catalog *schema.Catalog) {
	if !r.leads() {
		return
	}
	r.installTables(catalog)
	r.redeliver()
	r.tickIfDue()
	r.stepViews()
	r.purgeDropped(catalog)
}

// installTables passes the catalog's changes through the range's own log, so that every replica meets a
// change at the same point among the writes.
func (r *Replica) installTables(catalog *schema.Catalog) {
	installed := r.tables.Load()
	if installed.version >= catalog.Version || !r.installProposed.CompareAndSwap(false, true) {
		return
	}
	install := &peerpb.InstallTables{FromVersion: uint64(installed.version), ToVersion: uint64(catalog.Version)}
	for _, table := range catalog.WritableTables() {
		if table.Version > installed.version {
			encoded, err := json.Marshal(table)
			mustDecode(err)
			install.Tables = append(install.Tables, encoded)
		}
	}
	for id := range installed.byID {
		if catalog.WritableByID(id) == nil {
			install.Dropped = append(install.Dropped, uint32(id))
		}
	}
	r.Group().Propose(command.New(command.InstallTables, install), func(_ any, err error) {
		r.installProposed.Store(false)
		if err == nil {
			r.config.Wake() // the catalog may have moved on meanwhile
		}
	})
}

// purgeDropped removes the rows of the tables that have left the catalog's shelf, and so can never come back.
func (r *Replica) purgeDropped(catalog *schema.Catalog) {
	tidy := new(peerpb.Tidy)
	r.mu.Lock()
	for id := range r.state.dropped {
		table := schema.TableID(id)
		if catalog.Version >= r.state.tables.version && catalog.Shelved(table) == nil && catalog.TableByID(table) == nil {
			tidy.PurgedTables = append(tidy.PurgedTables, id)
		}
	}
	r.mu.Unlock()
	if len(tidy.PurgedTables) > 0 {
		r.Group().Propose(command.New(command.Tidy, tidy), func(any, error) {}) // the next Tend retries
	}
}
