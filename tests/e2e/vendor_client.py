"""Reads all that a Connect server has, with 1Password's own client, and prints it as JSON."""

import json
import sys

from onepasswordconnectsdk.client import new_client
from onepasswordconnectsdk.errors import FailedToRetrieveItemException, FailedToRetrieveVaultException

url, foreign_vault = sys.argv[1:]
client = new_client(url, "test-t0ken")
values = {}
for vault in client.get_vaults():
    for summary in client.get_items(vault.id):
        item = client.get_item(summary.title, vault.name)
        sections = {section.id: [section.label] for section in item.sections or []}
        for field in item.fields or []:
            section = sections[field.section.id] if field.section else []
            reference = "/".join(["op:/", vault.name, item.title, *section, field.label])
            values[reference] = (field.value or "").encode().hex()
            if field.totp:
                values[f"{reference}?attribute=otp"] = field.totp.encode().hex()
        for file in client.get_files(item.id, vault.id):
            content = client.get_file_content(file.id, item.id, vault.id)
            values[f"op://{vault.name}/{item.title}/{file.name}"] = content.hex()

refusals = []
for attempt in (new_client(url, "wrong").get_vaults, lambda: client.get_items(foreign_vault)):
    try:
        attempt()
    except (FailedToRetrieveItemException, FailedToRetrieveVaultException) as error:
        refusals.append(str(error))

json.dump({"values": values, "refusals": refusals}, sys.stdout)
