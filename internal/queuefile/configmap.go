package queuefile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	v1 "k8s.io/api/core/v1"
)

// GzipKey is where a ConfigMap's binaryData holds the file gzipped. It wins over
// Key, as in YuniKorn.
const GzipKey = Key + ".gz"

// FromConfigMap returns the file that a ConfigMap holds.
func FromConfigMap(configMap *v1.ConfigMap) ([]byte, error) {
	if packed, found := configMap.BinaryData[GzipKey]; found {
		text, err := Gunzip(bytes.NewReader(packed))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", GzipKey, err)
		}
		return text, nil
	}
	if text, found := configMap.Data[Key]; found {
		return []byte(text), nil
	}
	// kubectl stores a file here unless it is UTF-8.
	if text, found := configMap.BinaryData[Key]; found {
		return text, nil
	}
	return nil, fmt.Errorf("the ConfigMap has no key %s, nor %s under binaryData", Key, GzipKey)
}

// Replace puts text in place of the file that FromConfigMap has found.
func Replace(configMap *v1.ConfigMap, text []byte) (err error) {
	switch {
	case configMap.BinaryData[GzipKey] != nil:
		configMap.BinaryData[GzipKey], err = Gzip(text)
	case configMap.BinaryData[Key] != nil:
		configMap.BinaryData[Key] = text
	default:
		configMap.Data[Key] = string(text)
	}
	return err
}

// Gzip packs a file.
func Gzip(text []byte) ([]byte, error) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(text)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}

// Gunzip unpacks a file, and stops as soon as it is past MaxSize.
func Gunzip(packed io.Reader) ([]byte, error) {
	r, err := gzip.NewReader(packed)
	if err != nil {
		return nil, fmt.Errorf("it is not a gzip file: %w", err)
	}
	text, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("it cannot be unpacked: %w", err)
	case len(text) > MaxSize:
		return nil, fmt.Errorf("unpacked, it is larger than the limit of %d MiB", MaxSize>>20)
	}
	return text, nil
}
