package expr

import (
	"errors"
	"slices"

	"flotilla/api/token"
	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/cql/types"
)

// addEncodings adds the functions between a value and its bytes, its JSON or its token.
func (l *library) addEncodings() {
	l.addBlobConversions("varchar", types.Text)
	for _, t := range types.Scalars() {
		if t.Kind != types.KindBlob {
			l.addBlobConversions(t.String(), t)
		}
	}
	l.addTemplate(toJSON, spellings("to_json")...)
	l.addTemplate(fromJSON, spellings("from_json")...)
	l.addTemplate(tokenOf, "token")
}

func (l *library) addBlobConversions(name string, t *types.Type) {
	l.add(&function{params: params(t), result: types.Blob, body: unary(identity), seesNull: true}, spellings(name+"_as_blob")...)
	l.add(&function{params: params(types.Blob), result: t, body: func(_ *Env, args [][]byte) ([]byte, error) {
		value, err := t.Normalize(args[0])
		if err != nil {
			return nil, cqlerr.Invalidf("The blob given to blob_as_%s is not a valid %s: %v", name, name, err)
		}
		return value, nil
	}}, spellings("blob_as_"+name)...)
}

func toJSON(s scope, call invocation, _ *types.Type) (*function, error) {
	t, err := s.soleArgumentType(call, nil)
	if err != nil {
		return nil, err
	}
	return &function{params: params(t), result: types.Text, seesNull: true, body: func(_ *Env, args [][]byte) ([]byte, error) {
		if isAbsent(t, args[0]) {
			return t.AppendJSON(nil, nil)
		}
		return t.AppendJSON(nil, args[0])
	}}, nil
}

func fromJSON(_ scope, call invocation, receiver *types.Type) (*function, error) {
	if receiver == nil {
		return nil, cqlerr.Invalidf("%s takes its type from the column that receives it, so it cannot be used in the selection clause", call.name)
	}
	return &function{params: params(types.Text), result: receiver, body: func(_ *Env, args [][]byte) ([]byte, error) {
		value, err := receiver.FromJSON(args[0])
		if err != nil {
			return nil, errors.New(err.Error()) // Without its code it is a FunctionFailure, as in Cassandra.
		}
		return value, nil
	}}, nil
}

func tokenOf(s scope, _ invocation, _ *types.Type) (*function, error) {
	table := s.Table
	f := &function{result: types.Bigint, seesNull: true}
	for _, column := range table.PartitionKey {
		f.params = append(f.params, column.Type)
	}
	f.body = func(_ *Env, args [][]byte) ([]byte, error) {
		if slices.ContainsFunc(args, func(arg []byte) bool { return arg == nil }) {
			return nil, nil
		}
		if len(args) == 1 && len(args[0]) == 0 {
			return types.EncodeBigint(int64(token.Min)), nil
		}
		key, err := partition.AppendKey(nil, table, args)
		return types.EncodeBigint(int64(token.Of(key))), err
	}
	return f, nil
}
