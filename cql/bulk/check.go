package bulk

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"flotilla/api/token"
	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
)

// Far beyond any TTL, and far from overflowing when it is turned into microseconds.
const maxExpiresSeconds = 1 << 40

// Checker stands where the planner does for a statement: replicas trust what passes it.
type Checker struct {
	Table *schema.Table

	values     [][]byte
	key        []byte
	clustering partition.ClusteringDecoder
}

// Check refuses, as Invalid, a mutation that a Packer could not have made of the table's rows.
func (k *Checker) Check(m *partition.Mutation) error {
	if err := k.checkKey(m); err != nil {
		return cqlerr.Invalidf("a partition key does not suit %s: %v", k.Table, err)
	}
	for i := range m.Changes {
		if err := k.checkChange(&m.Changes[i]); err != nil {
			return cqlerr.Invalidf("a row does not suit %s, in the partition %s: %v", k.Table, Name(k.Table, m.Key, nil), err)
		}
	}
	return nil
}

func (k *Checker) checkKey(m *partition.Mutation) (err error) {
	k.values = partition.SplitKey(k.values[:0], k.Table, m.Key)
	if k.key, err = partition.AppendKey(k.key[:0], k.Table, k.values); err != nil {
		return err
	}
	if !bytes.Equal(k.key, m.Key) || m.Token != token.Of(m.Key) || m.Check != nil {
		return errMalformed
	}
	return validate(k.Table.PartitionKey, k.values)
}

var errMalformed = errors.New("it is malformed")

func validate(columns []*schema.Column, values [][]byte) error {
	for i, value := range values {
		if err := columns[i].Type.Validate(value); err != nil {
			return fmt.Errorf("column %s: %w", columns[i].Name, err)
		}
	}
	return nil
}

func (k *Checker) checkChange(c *partition.Change) error {
	if c.Timestamp == partition.NoTimestamp || c.TTLSeconds != 0 || c.ExpiresSeconds > maxExpiresSeconds || c.Origin != (partition.Origin{}) ||
		k.Table.IsCounter() && (c.ExpiresSeconds != 0 || c.Kind != partition.Update && c.Kind != partition.UpdateStatic) {
		return errMalformed
	}
	role := schema.Regular
	switch c.Kind {
	case partition.DeletePartition, partition.DeleteRange:
		if len(k.Table.Clustering) == 0 || len(c.Edits) > 0 {
			return errMalformed
		}
	case partition.UpdateStatic:
		role = schema.Static
	default:
		if err := k.checkClustering(c); err != nil {
			return err
		}
	}
	for i := range c.Edits {
		column := k.Table.ColumnByID(c.Edits[i].Column)
		if column == nil || column.Role != role {
			return fmt.Errorf("the table has no %s column with the id %d", role, c.Edits[i].Column)
		}
		if err := checkEdit(column.Type, &c.Edits[i]); err != nil {
			return fmt.Errorf("column %s: %w", column.Name, err)
		}
	}
	return nil
}

func (k *Checker) checkClustering(c *partition.Change) error {
	values, err := k.clustering.Split(k.Table, c.Clustering, c.Exact)
	if err != nil || len(values) != len(k.Table.Clustering) {
		return errMalformed
	}
	if err := errors.Join(partition.CheckClustering(k.Table, values), validate(k.Table.Clustering, values)); err != nil {
		return err
	}
	if k.key = partition.AppendClustering(k.key[:0], k.Table, values); !bytes.Equal(k.key, c.Clustering) {
		return errMalformed
	}
	return nil
}

func checkEdit(t *types.Type, edit *partition.Edit) error {
	switch edit.Op {
	case partition.Delete, partition.Clear:
		return nil
	case partition.Set:
		if !t.MultiCell() && edit.Value != nil {
			return t.Validate(edit.Value)
		}
	case partition.SetElement, partition.DeleteElement:
		if t.MultiCell() && edit.Path != nil && (edit.Value != nil) == (edit.Op == partition.SetElement) {
			return checkElement(t, edit.Path, edit.Value)
		}
	}
	return errMalformed
}

func checkElement(t *types.Type, path, value []byte) error {
	switch t.Kind {
	case types.KindList:
		return t.Params[0].Validate(value)
	case types.KindMap:
		return errors.Join(t.Params[0].Validate(path), t.Params[1].Validate(value))
	case types.KindSet:
		if len(value) == 0 {
			return t.Params[0].Validate(path)
		}
	case types.KindUDT:
		if position := types.DecodeInteger(path); len(path) == 2 && position >= 0 && position < int64(len(t.Params)) {
			return t.Params[position].Validate(value)
		}
	}
	return errMalformed
}

// Name spells out a valid primary key, or with no clustering key its partition, for a message.
func Name(table *schema.Table, key, clustering []byte) string {
	rest, _ := new(partition.ClusteringDecoder).Split(table, clustering, nil)
	var parts []string
	for i, value := range slices.Concat(partition.SplitKey(nil, table, key), rest) {
		column := table.Columns[i]
		parts = append(parts, fmt.Sprintf("%s = %.100s", types.QuoteName(column.Name), column.Type.Literal(value)))
	}
	return strings.Join(parts, " AND ")
}
