"""Merge the contacts that share a phone number."""

import logging
import sys

import pandas as pd

logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(asctime)s %(process)d %(message)s")


def main():
    contacts = pd.DataFrame(
        {
            "name": ["Ana", "Ana R.", "Bo", "Cy", "Cyrus", "Di"],
            "phone": ["555-0101", "555 0101", "555-0102", "(555) 0103", "555.0103", "555-0104"],
        }
    )
    logging.info("read %d contacts with pandas %s", len(contacts), pd.__version__)
    contacts["phone"] = contacts["phone"].str.replace(r"\D+", "")  # differs
    logging.info("kept %d contacts", len(contacts.drop_duplicates("phone")))


if __name__ == "__main__":
    main()
