// Package system computes the tables through which clients learn about the cluster and its schema. It answers
// the same partition.Read that a replica does, so the ordinary SELECT serves them, with its projections,
// filters and paging.
//
// To add a table, put its CREATE TABLE and its source in one of the keyspace definitions. System tables whose
// rows are stored, as those of traces are, belong in the cluster's catalog instead.
package system

import (
	"sync"

	"flotilla/cql/ddl"
	"flotilla/cql/schema"
	"flotilla/frontend/cluster"
)

// Tables reads the system tables of one node.
type Tables struct {
	catalog    cluster.Catalog
	topology   cluster.Topology
	partitions cluster.Partitions
}

// New returns the system tables of the node behind the three interfaces.
func New(catalog cluster.Catalog, topology cluster.Topology, partitions cluster.Partitions) *Tables {
	return &Tables{catalog: catalog, topology: topology, partitions: partitions}
}

// Catalog returns the schema of the computed tables, which is the same on every node and never changes.
func (*Tables) Catalog() *schema.Catalog { return builtIn().catalog }

// Keyspace returns the keyspace of computed tables with that name, or nil.
func (t *Tables) Keyspace(name string) *schema.Keyspace { return t.Catalog().Keyspace(name) }

type keyspaceDefinition struct {
	name    string
	virtual bool
	tables  []tableDefinition
}

type tableDefinition struct {
	// cql is what follows CREATE TABLE.
	cql string
	// source is nil for a table that has no rows.
	source source
}

type registry struct {
	catalog *schema.Catalog
	// sources are in the order of the tables' ids.
	sources []source
}

var builtIn = sync.OnceValue(func() registry {
	r := registry{catalog: &schema.Catalog{LastTableID: schema.FirstSystemTableID - 1}}
	for _, keyspace := range []keyspaceDefinition{nodeKeyspace, schemaKeyspace, virtualSchemaKeyspace, authKeyspace, distributedKeyspace} {
		var definitions []string
		for _, table := range keyspace.tables {
			definitions, r.sources = append(definitions, table.cql), append(r.sources, table.source)
		}
		r.catalog = ddl.DefineSystemKeyspace(r.catalog, &schema.Keyspace{
			Name:          keyspace.name,
			Replication:   map[string]string{"class": schema.LocalStrategy},
			Replicas:      1,
			DurableWrites: true,
			Virtual:       keyspace.virtual,
		}, definitions...)
	}
	return r
})
