package expr

import (
	"crypto"
	_ "crypto/md5" // This and the next four register the algorithms of mask_hash.
	_ "crypto/sha1"
	_ "crypto/sha256"
	_ "crypto/sha3"
	_ "crypto/sha512"
	"slices"
	"strings"
	"unicode/utf8"

	"flotilla/cql/cqlerr"
	"flotilla/cql/types"
)

func (l *library) addMasks() {
	l.addTemplate(maskNull, "mask_null")
	l.addTemplate(maskDefault, "mask_default")
	l.addTemplate(maskReplace, "mask_replace")
	l.addTemplate(maskPart(true), "mask_inner")
	l.addTemplate(maskPart(false), "mask_outer")
	l.addTemplate(maskHash, "mask_hash")
}

func maskWith(t *types.Type, mask []byte) *function {
	return &function{params: params(t), result: t, seesNull: true, body: unary(func([]byte) []byte { return mask })}
}

func maskNull(s scope, call invocation, _ *types.Type) (*function, error) {
	t, err := s.soleArgumentType(call, nil)
	return maskWith(t, nil), err
}

func maskDefault(s scope, call invocation, _ *types.Type) (*function, error) {
	t, err := s.soleArgumentType(call, nil)
	if err != nil {
		return nil, err
	}
	budget := types.MaxComputedBytes
	mask := defaultMask(t, &budget)
	if budget < 0 {
		return nil, types.ErrTooLarge
	}
	return maskWith(t, mask), s.constants.charge(mask)
}

// defaultMask returns a type's zero, or asterisks. It gives up once it has built more than budget bytes.
func defaultMask(t *types.Type, budget *int) []byte {
	const partOverheadBytes = 24 // of a slice
	switch t.Kind {
	case types.KindText, types.KindASCII:
		return []byte("****")
	case types.KindBlob:
		return []byte{}
	case types.KindBoolean, types.KindVarint:
		return make([]byte, 1)
	case types.KindDuration:
		return types.EncodeDuration(types.Period{})
	case types.KindDecimal:
		return make([]byte, 5)
	case types.KindInet, types.KindList, types.KindSet, types.KindMap:
		return make([]byte, 4)
	case types.KindTimestamp, types.KindTime:
		return make([]byte, 8)
	case types.KindUUID:
		return make([]byte, 16)
	case types.KindTimeUUID:
		return types.MinTimeUUID(0)
	case types.KindDate:
		return types.EncodeDate(0)
	case types.KindTuple, types.KindUDT, types.KindVector:
		repeats := max(t.Dimension, 1)
		parts := make([][]byte, len(t.Params))
		for i, param := range t.Params {
			parts[i] = defaultMask(param, budget)
			if *budget -= repeats * (len(parts[i]) + partOverheadBytes); *budget < 0 {
				return nil
			}
		}
		return t.Join(slices.Repeat(parts, repeats))
	}
	return make([]byte, width(t))
}

func maskReplace(s scope, call invocation, receiver *types.Type) (*function, error) {
	if err := call.takes(2, 2); err != nil {
		return nil, err
	}
	t, err := s.argumentType(call, 0, receiver)
	return &function{params: params(t, t), result: t, seesNull: true, body: func(_ *Env, args [][]byte) ([]byte, error) {
		return args[1], nil
	}}, err
}

// maskPart hides either the inner characters of a string, or the given numbers at its two ends.
func maskPart(inner bool) template {
	return func(s scope, call invocation, _ *types.Type) (*function, error) {
		if err := call.takes(3, 4); err != nil {
			return nil, err
		}
		t, _ := s.argumentType(call, 0, types.Text)
		if !t.IsString() {
			return nil, call.wrongArgument(0, "text or ascii")
		}
		signature := params(t, types.Int, types.Int, types.Text)[:len(call.args)]
		return &function{params: signature, result: t, seesNull: true, body: func(_ *Env, args [][]byte) ([]byte, error) {
			padding := []byte("*")
			if len(args) == 4 && args[3] != nil {
				padding = args[3]
			}
			if utf8.RuneCount(padding) != 1 || t.Validate(padding) != nil {
				return nil, cqlerr.Invalidf("The padding of %s must be one %s character, not '%s'", call.name, t, padding)
			}
			if args[0] == nil {
				return nil, nil
			}
			from, to := int(types.DecodeInt(args[1])), utf8.RuneCount(args[0])-int(types.DecodeInt(args[2]))
			masked, position := make([]byte, 0, len(args[0])), 0
			for _, character := range string(args[0]) {
				if (from <= position && position < to) == inner {
					masked = append(masked, padding...)
				} else {
					masked = utf8.AppendRune(masked, character)
				}
				position++
			}
			return masked, nil
		}}, nil
	}
}

var maskHashes = []crypto.Hash{
	crypto.MD5, crypto.SHA1, crypto.SHA224, crypto.SHA256, crypto.SHA384, crypto.SHA512, crypto.SHA512_224,
	crypto.SHA512_256, crypto.SHA3_224, crypto.SHA3_256, crypto.SHA3_384, crypto.SHA3_512,
}

// findHash knows the algorithms by Java's names, in any case, with or without the hyphen.
func findHash(name []byte) (crypto.Hash, error) {
	for _, hash := range maskHashes {
		if strings.EqualFold(hash.String(), string(name)) || strings.EqualFold(strings.Replace(hash.String(), "SHA-", "SHA", 1), string(name)) {
			return hash, nil
		}
	}
	return 0, cqlerr.Invalidf("Hash algorithm not found: %s. Use one of %v", name, maskHashes)
}

func maskHash(s scope, call invocation, _ *types.Type) (*function, error) {
	if err := call.takes(1, 2); err != nil {
		return nil, err
	}
	t, err := s.argumentType(call, 0, nil)
	signature := params(t, types.Text)[:len(call.args)]
	return &function{params: signature, result: types.Blob, seesNull: true, body: func(_ *Env, args [][]byte) (_ []byte, err error) {
		algorithm := crypto.SHA256
		if len(args) == 2 && args[1] != nil {
			algorithm, err = findHash(args[1])
		}
		if err != nil || args[0] == nil {
			return nil, err
		}
		digest := algorithm.New()
		digest.Write(args[0])
		return digest.Sum(nil), nil
	}}, err
}
