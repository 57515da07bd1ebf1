# Checks of our own, which need clang-tidy 22.
InheritParentConfig: true
Checks: custom-*
CustomChecks:
  # In Outer{{text, 1}, f()}, g++ 12.2 destroys `text` twice if f() throws. Outer{Inner{text, 1}, f()} is safe, and so
  # is the default `Inner inner = Inner()`.
  - Name: unnamed-inner-aggregate
    Query: |
      let owner hasAnyName("basic_string", "function", "map", "path", "shared_ptr", "unique_ptr", "vector")
      let owned fieldDecl(hasType(hasCanonicalType(hasDeclaration(cxxRecordDecl(owner)))))
      let nested fieldDecl(hasType(hasCanonicalType(hasDeclaration(cxxRecordDecl(has(owned))))))
      let plain fieldDecl(hasType(hasCanonicalType(unless(recordType()))))
      let inner initListExpr(hasType(hasCanonicalType(hasDeclaration(cxxRecordDecl(has(plain), anyOf(has(owned), has(nested))))))).bind("inner")
      let call expr(unless(equalsBoundNode("inner")), anyOf(callExpr(), hasDescendant(callExpr())))
      match initListExpr(hasType(hasCanonicalType(recordType())), forEach(inner), has(call))
      match fieldDecl(hasInClassInitializer(ignoringImplicit(inner)))
    Diagnostic:
      - BindName: inner
        Message: name this aggregate's type, or g++ 12 may destroy its members twice
        Level: Warning
