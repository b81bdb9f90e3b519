package schema

import "reflect"

// Event tells clients of one change, in the native protocol's words.
type Event struct {
	Change   Change
	Target   Target
	Keyspace string
	Name     string // empty for a keyspace
}

// Change says what happened to an Event's target.
type Change string

// What can happen.
const (
	Created Change = "CREATED"
	Updated Change = "UPDATED"
	Dropped Change = "DROPPED"
)

// Target says what kind of thing an Event is about.
type Target string

// The kinds of target.
const (
	TargetKeyspace Target = "KEYSPACE"
	TargetTable    Target = "TABLE"
	TargetType     Target = "TYPE"
)

// Events lists what clients can see of the changes from before to after. TRUNCATE is not among them.
func Events(before, after *Catalog) []Event {
	delta := Diff(before, after)
	var events []Event
	put := func(existed bool, target Target, keyspace, name string) {
		change := Created
		if existed {
			change = Updated
		}
		events = append(events, Event{change, target, keyspace, name})
	}
	for _, name := range delta.DroppedTables {
		events = append(events, Event{Dropped, TargetTable, name.Keyspace, name.Name})
	}
	for _, name := range delta.DroppedTypes {
		events = append(events, Event{Dropped, TargetType, name.Keyspace, name.Name})
	}
	for _, name := range delta.DroppedKeyspaces {
		for _, table := range before.Keyspace(name).Tables() {
			events = append(events, Event{Dropped, TargetTable, name, table.Name})
		}
		for _, udt := range before.Keyspace(name).Types() {
			events = append(events, Event{Dropped, TargetType, name, udt.Name})
		}
		events = append(events, Event{Dropped, TargetKeyspace, name, ""})
	}
	for _, keyspace := range delta.Keyspaces {
		put(before.Keyspace(keyspace.Name) != nil, TargetKeyspace, keyspace.Name, "")
	}
	for _, udt := range delta.Types {
		put(before.Keyspace(udt.Keyspace).Type(udt.Name) != nil, TargetType, udt.Keyspace, udt.Name)
	}
	for _, table := range delta.Tables {
		if old := before.Table(table.Keyspace, table.Name); old == nil || !looksTheSame(*old, *table) {
			put(old != nil, TargetTable, table.Keyspace, table.Name)
		}
	}
	return events
}

func looksTheSame(a, b Table) bool {
	a.ID, a.Version, a.Replicas, a.View = b.ID, b.Version, b.Replicas, b.View
	return reflect.DeepEqual(a, b)
}
