troupe_pytest()
