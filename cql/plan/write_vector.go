package plan

import (
	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/vector"
)

// checkVectors refuses a mutation that writes a vector which its index could never find.
func checkVectors(table *schema.Table, m *partition.Mutation) error {
	for _, index := range table.Indexes {
		if !index.IsVector() {
			continue
		}
		column := table.ColumnByID(index.Column)
		for i := range m.Changes {
			for _, value := range writtenValues(table, column, m.Key, &m.Changes[i]) {
				if err := vector.Check(value, index.Similarity); err != nil {
					return cqlerr.Invalidf("The index %s cannot take this value of %s: %v", index.Name, column.Name, err)
				}
			}
		}
	}
	return nil
}

// writtenValues returns what a change writes to a single-cell column. Deletes write nothing, so a row from before
// the index can always be removed.
func writtenValues(table *schema.Table, column *schema.Column, key []byte, change *partition.Change) (values [][]byte) {
	writes := change.Kind == partition.Insert
	for _, edit := range change.Edits {
		writes = writes || edit.Op != partition.Delete
		if edit.Op == partition.Set && edit.Column == column.ID {
			values = append(values, edit.Value)
		}
	}
	if !writes || !column.IsPrimaryKey() {
		return values
	}
	if column.Role == schema.PartitionKey {
		values = partition.SplitKey(nil, table, key)
	} else {
		values, _ = new(partition.ClusteringDecoder).Split(table, change.Clustering, change.Exact)
	}
	if column.Position >= len(values) {
		return nil
	}
	return values[column.Position:][:1]
}
