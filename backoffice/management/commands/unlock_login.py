from backoffice.management.staff_command import StaffCommand


class Command(StaffCommand):
    help = "Lets a member of staff try again at once, after too many wrong passwords or codes."
    action = "unlock-login"
