# The site that `make console` serves. examples/console.py sends it files.
actions:
  load:
    description: Loads a CSV file, and refuses one with an unknown customer
    shell: |
      if grep -n unknown "$FILEBELL_PATH" >&2; then echo "no such customer" >&2; exit 3; fi
      echo "loaded $(($(wc -l < "$FILEBELL_PATH") - 1)) rows"
  notify:
    description: Stands in for a message to the team
    shell: echo "told the team about $FILEBELL_NAME"
  close-books:
    workflow: closing
    parameters: {file: "{name}"}

watches:
  orders:
    description: Orders from the shops
    owner: sales
    paths: orders
    match: "*.csv"
    settle: 1s
    actions: [load, notify]
    after: {move: archive/orders}
  invoices:
    description: Invoices from suppliers
    owner: finance
    paths: [invoices/eu, invoices/us, invoices/asia]
    match: "INV-*.pdf"
    settle: 1s
    actions: [notify]
    after: {move: archive/invoices}
  payroll:
    description: The bank's payroll file, which never comes
    owner: hr
    paths: payroll
    actions: [load]
    expect: {every: 10s, match: "PAY_*.csv"}
  ledger:
    description: Each ledger starts the closing workflow
    owner: finance
    paths: ledger
    settle: 1s
    actions: [close-books]
    after: {move: archive/ledger}

workflows:
  closing:
    description: Checks a ledger, waits for approval, and publishes the accounts
    parameters: {file: ledger.csv, region: eu}
    events: [approved]
    tasks:
      validate: {shell: 'sleep 1; echo "$FILEBELL_FILE balances"'}
      reconcile: {shell: 'sleep 2; echo "matched 1,204 entries in $FILEBELL_REGION"', needs: [validate]}
      convert: {shell: 'sleep 3; echo "converted 3 currencies"', needs: [validate]}
      approval: {wait_event: approved, needs: [reconcile, convert]}
      publish: {shell: echo published, needs: [approval]}
      alert: {action: notify, needs: {reconcile: failed}}
  report:
    description: Sums up the orders every minute
    schedule: "* * * * *"
    tasks:
      count: {shell: 'echo "$(ls archive/orders | wc -l) files of orders"'}
      send: {shell: echo sent, needs: [count]}
