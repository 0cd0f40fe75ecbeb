site_name: argi-actions
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - quickstart.md
  - Core:
      - actions.md
      - plans.md
      - programs.md
      - models.md
      - local-model.md
      - conversations.md
      - memory.md
      - languages.md
      - execution.md
      - money.md
      - guarantees.md
  - Going further:
      - sql.md
      - search.md
      - agents.md
      - teams.md
      - adapters.md
      - frameworks.md
      - mcp.md
      - openapi.md
  - Shipping:
      - backend.md
      - cli.md
      - studio.md
      - testing.md
      - evaluation.md
      - stores.md
      - deployment.md
      - operations.md
      - privacy.md
  - Reference:
      - errors.md
      - reference.md
      - benchmarks.md
      - architecture.md
