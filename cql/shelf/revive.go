package shelf

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/google/uuid"

	"flotilla/cql/cqlerr"
	"flotilla/cql/schema"
	"flotilla/cql/types"
)

// IDs leads from each table of a source to the shelved table that has its rows.
type IDs map[schema.TableID]schema.TableID

// Env is what reviving depends on, other than the catalogs.
type Env struct {
	Datacenters []string
	// MayDisplace refuses, or allows, that a table gives up its name.
	MayDisplace func(*schema.Table) error
}

// Revival is the outcome of Revive.
type Revival struct {
	Catalog              *schema.Catalog
	Tables, Roles, Notes []string
}

// Revive adds a source to the catalog. Keyspaces, types and roles that exist stay as they are. The ranges build
// indexes and views from the rows.
func Revive(catalog, source *schema.Catalog, ids IDs, env Env) (*Revival, error) {
	r := &reviver{Env: env, before: catalog, source: source, delta: catalog.NewDelta()}
	for _, table := range Stored(source) {
		if catalog.Shelved(ids[table.ID]) == nil {
			return nil, cqlerr.Invalidf("the rows for %s were discarded meanwhile, by another restore or undrop", table)
		}
		if err := r.displace(table); err != nil {
			return nil, err
		}
	}
	for _, keyspace := range source.Keyspaces() {
		if err := r.addKeyspace(keyspace, ids); err != nil {
			return nil, err
		}
	}
	next, err := catalog.Apply(r.delta)
	if err != nil {
		return nil, err
	}
	r.Catalog, err = next.Apply(r.addRoles(next))
	return &r.Revival, err
}

type reviver struct {
	Env
	Revival
	before, source *schema.Catalog
	delta          *schema.Delta
}

func (r *reviver) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func (r *reviver) displace(table *schema.Table) error {
	present := r.before.Table(table.Keyspace, table.Name)
	switch {
	case present == nil:
		return nil
	case present.IsView():
		return cqlerr.Invalidf("%s is now a view: drop it, or choose another name with --as", table)
	}
	if err := r.MayDisplace(present); err != nil {
		return err
	}
	for _, t := range append(r.before.Keyspace(present.Keyspace).Views(present), present) {
		r.delta.DroppedTables = append(r.delta.DroppedTables, schema.Name{Keyspace: t.Keyspace, Name: t.Name})
	}
	r.note("The %s that was there is replaced, with its indexes and views. `flotilla undrop` can bring it back for a day.", table)
	return nil
}

// stays reports whether a table of the present catalog keeps its place.
func (r *reviver) stays(table *schema.Table) bool {
	return table != nil && !slices.Contains(r.delta.DroppedTables, schema.Name{Keyspace: table.Keyspace, Name: table.Name})
}

func (r *reviver) addKeyspace(keyspace *schema.Keyspace, ids IDs) error {
	home := r.before.Keyspace(keyspace.Name)
	if home == nil {
		home = r.placed(keyspace)
		r.delta.Keyspaces = append(r.delta.Keyspaces, home)
	}
	update, err := r.addTypes(keyspace, home)
	if err != nil {
		return err
	}
	adopt := func(table *schema.Table) schema.Table {
		adopted := retyped(table, update)
		adopted.Replicas = home.Replicas
		if slices.ContainsFunc(r.before.Tables(), func(t *schema.Table) bool { return t.UUID == table.UUID && r.stays(t) }) {
			adopted.UUID = uuid.NewMD5(table.UUID, fmt.Append(nil, r.delta.To))
		}
		return adopted
	}
	for _, table := range slices.DeleteFunc(keyspace.Tables(), (*schema.Table).IsView) {
		revived := adopt(table)
		revived.ID = ids[table.ID]
		r.nameIndexes(&revived, home)
		r.delta.PutTable(revived)
		r.delta.Unshelved, r.Tables = append(r.delta.Unshelved, revived.ID), append(r.Tables, table.String())
		for _, view := range keyspace.Views(table) {
			if r.stays(home.Table(view.Name)) {
				r.note("The view %s is left out, as its name is in use.", view)
				continue
			}
			renewed, definition := adopt(view), *view.View
			definition.Base, definition.Built = revived.ID, false
			renewed.ID, renewed.View = 0, &definition
			r.delta.PutTable(renewed)
		}
	}
	return nil
}

// placed returns a keyspace's settings for this cluster. Drivers find no replicas in a datacenter that it lacks.
func (r *reviver) placed(keyspace *schema.Keyspace) *schema.Keyspace {
	settings := settingsOf(keyspace)
	for _, place := range slices.Sorted(maps.Keys(keyspace.Replication)) {
		if keyspace.Replication["class"] == schema.NetworkTopologyStrategy && place != "class" && !slices.Contains(r.Datacenters, place) {
			settings.Replication = map[string]string{"class": schema.SimpleStrategy, "replication_factor": strconv.Itoa(keyspace.Replicas)}
			r.note("Keyspace %s now has SimpleStrategy, as this cluster has no datacenter %s.", keyspace.Name, place)
			break
		}
	}
	return settings
}

// addTypes adds those that home lacks. It returns what brings a type up to date with the fields that home's have gained.
func (r *reviver) addTypes(keyspace, home *schema.Keyspace) (update func(*types.Type) *types.Type, err error) {
	var present, missing []*types.Type
	for _, udt := range keyspace.Types() {
		now := home.Type(udt.Name)
		if now == nil {
			missing = append(missing, udt)
			continue
		}
		inKey := slices.ContainsFunc(keyspace.Tables(), func(t *schema.Table) bool { return uses(t.PartitionKey, udt) })
		if !extends(now, udt) || inKey && len(now.Fields) > len(udt.Fields) {
			return nil, cqlerr.Invalidf("the type %s.%s now has other fields than the rows were written with: "+
				"drop it, or choose another keyspace with --as", udt.Keyspace, udt.Name)
		}
		present = append(present, now)
	}
	update = func(t *types.Type) *types.Type {
		for _, udt := range present {
			t = t.WithUDT(udt)
		}
		return t
	}
	for _, udt := range missing {
		r.delta.Types = append(r.delta.Types, update(udt))
	}
	return update, nil
}

// extends compares the types within by name, as each gets its own turn.
func extends(now, then *types.Type) bool {
	n := len(then.Fields)
	return len(now.Fields) >= n && slices.Equal(now.Fields[:n], then.Fields) &&
		slices.EqualFunc(now.Params[:n], then.Params, func(a, b *types.Type) bool { return a.String() == b.String() })
}

func (r *reviver) nameIndexes(table *schema.Table, home *schema.Keyspace) {
	indexes := table.Indexes
	table.Indexes = nil
	for _, index := range indexes {
		renewed := *index
		if owner, _ := home.Index(index.Name); r.stays(owner) {
			renewed.Name = fmt.Sprintf("%.200s_%d", index.Name, r.delta.To)
			r.note("The index %s of %s is now named %s, as its name is in use.", index.Name, table, renewed.Name)
		}
		table.Indexes = append(table.Indexes, &renewed)
	}
}
