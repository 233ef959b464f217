package bus

// AssumeCluster makes a store on a lone server take the care that a cluster needs.
func (s *Store) AssumeCluster() { s.replicas = 3 }
